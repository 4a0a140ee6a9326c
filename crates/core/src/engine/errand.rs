//! Requests that are not part of a load, such as listing a bucket.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
};

use tokio::sync::oneshot;

use super::{client::Client, run::run};
use crate::{Control, Error, Network, Plan, Turn, Workload};

/// Calls `errand` with a [`Client`] whose requests appear in no report, and returns its result.
///
/// Use it for work before or after a load, such as listing, and to test a workload's turn by itself.
///
/// ```
/// use objload_core::{Collect, Control, Network, Request, Url, with_client};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let cluster = objload_sim::Cluster::start(Default::default()).await?;
/// # let url: Url = cluster.urls()[0].parse()?;
/// let object = with_client(&Network::default(), &Control::default(), async move |client| {
///     let mut reply = Collect::default();
///     client.call(&Request::new("get", "GET", &url), &mut reply).await.result()?;
///     Ok::<_, objload_core::Failure>(reply.body)
/// })
/// .await??;
/// assert_eq!(object.len(), 1 << 20);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// Those of [`run`], and [`Error::Cancelled`] if `control` is cancelled before the errand ends.
pub async fn with_client<T, F>(network: &Network, control: &Control, errand: F) -> Result<T, Error>
where
    T: Send + 'static,
    F: AsyncFnOnce(&mut Client) -> T + Send + 'static,
{
    let (sender, result) = oneshot::channel();
    let plan = Plan { give_up: false, ..Plan::to_completion(network, 1) };
    let workload = Errand(Mutex::new(Some((errand, sender))));
    let report = run(&plan, Arc::new(workload), &control.for_side_task()).await?;
    if let Some(message) = report.facts.panic {
        return Err(Error::Thread(std::io::Error::other(format!("it panicked: {message}"))));
    }
    result.await.map_err(|_| Error::Cancelled)
}

/// A workload of one turn, which sends its result to the caller.
struct Errand<F, T>(Mutex<Option<(F, oneshot::Sender<T>)>>);

impl<T, F> Workload for Errand<F, T>
where
    T: Send + 'static,
    F: AsyncFnOnce(&mut Client) -> T + Send + 'static,
{
    async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
        let errand = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some((errand, sender)) = errand {
            let _ = sender.send(errand(client).await);
        }
        ControlFlow::Break(())
    }
}
