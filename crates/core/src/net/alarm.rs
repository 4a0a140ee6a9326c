//! A timer for the pace. tokio's own rounds up to the millisecond, which would be counted into
//! every paced request's latency.

use std::time::Instant;

/// A timer for workloads that, on Linux, is not rounded up to the millisecond. It takes a descriptor.
#[derive(Debug, Default)]
pub struct Alarm {
    #[cfg(target_os = "linux")]
    timer: Option<tokio::net::unix::pipe::Receiver>,
}

impl Alarm {
    /// Waits until `due`.
    pub async fn sleep_until(&mut self, due: Instant) {
        #[cfg(target_os = "linux")]
        let _ = self.sleep_finely(due).await;
        if Instant::now() < due {
            tokio::time::sleep_until(due.into()).await;
        }
    }

    #[cfg(target_os = "linux")]
    async fn sleep_finely(&mut self, due: Instant) -> std::io::Result<()> {
        use rustix::time::*;
        use tokio::net::unix::pipe::Receiver;

        let timer = match &mut self.timer {
            Some(timer) => timer,
            none => {
                let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
                let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
                // tokio's one safe way to wait for a descriptor to become readable.
                none.insert(Receiver::from_owned_fd_unchecked(timer)?)
            }
        };
        while let Some(wait) =
            due.checked_duration_since(Instant::now()).filter(|wait| !wait.is_zero())
        {
            let it_value =
                Timespec { tv_sec: wait.as_secs() as _, tv_nsec: wait.subsec_nanos().into() };
            let once = Itimerspec { it_interval: Timespec::default(), it_value };
            timerfd_settime(&*timer, TimerfdTimerFlags::empty(), &once)?;
            timer.readable().await?;
            // This clears tokio's record that the timer is readable.
            let _ = timer.try_io(|| Err::<(), _>(std::io::ErrorKind::WouldBlock.into()));
        }
        Ok(())
    }
}
