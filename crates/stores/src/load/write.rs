//! One write: its name, its size and its body.

use std::{
    ops::ControlFlow::{self, Break, Continue},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use objload_core::{Client, Discard, Pick, Turn, Upload};
use rand::{Rng, RngExt};

use super::{BEGUN, CONFIRMED, Load, lock, written::Object};
use crate::{
    Checksum, Loader,
    archive::Archive,
    names,
    payload::{Content, Payload},
};

impl Load {
    pub(super) async fn write(
        &self,
        turn: Turn,
        rng: &mut impl Rng,
        client: &mut Client,
    ) -> ControlFlow<()> {
        let (mix, loader) = (&self.dataset.mix, self.dataset.loader.as_ref());
        let (size, tar) =
            (rng.random_range(mix.size.0..=mix.size.1), loader.is_some_and(|it| it.tar));
        let size = if tar { Archive::fit(size) } else { size };
        let named = match loader {
            Some(loader) => self.loaders_name(loader, size, rng).map(|key| (key, None)),
            None => self.own_name(turn, size),
        };
        let Some((key, pick)) = named else { return Break(()) };
        let content = Content::of(&key);
        let confirmed = if tar {
            self.put(&key, &Archive::new(&content, size), pick, client).await
        } else if size > mix.multipart_threshold && !self.bucket.location.is_ais() {
            Box::pin(self.write_in_parts(&key, size, client)).await
        } else {
            self.put(&key, &Payload { content: &content, offset: 0, length: size }, pick, client)
                .await
        };
        match pick {
            Some(pick) if confirmed => self.named_written[pick.index].store(CONFIRMED, Relaxed),
            None if confirmed && mix.put < 100.0 => {
                self.written.add(Object { key, size }, turn.number)
            }
            _ => {}
        }
        Continue(())
    }

    /// `None` if the writes have reached their limit.
    fn own_name(&self, turn: Turn, size: u64) -> Option<(String, Option<Pick>)> {
        let reserve = |room: &AtomicU64| {
            room.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).is_ok()
        };
        self.room.as_ref().is_none_or(reserve).then_some(())?;
        if let Some(prefix) = self.dataset.run_prefix() {
            return Some((names::key(prefix, turn.number, size), None));
        }
        let pick = self.picker.next(turn)?;
        self.named_written[pick.index].fetch_max(BEGUN, Relaxed);
        Some((self.dataset.keys.get(pick.index).0.to_owned(), Some(pick)))
    }

    fn loaders_name(&self, loader: &Loader, size: u64, rng: &mut impl Rng) -> Option<String> {
        let (number, bytes) = {
            let mut begun = lock(&self.loader_begun);
            let next = (begun.0 + 1, begun.1.saturating_add(size));
            std::mem::replace(&mut *begun, next)
        };
        if loader.max_puts.is_some_and(|most| number >= most)
            || loader.max_bytes.is_some_and(|most| bytes >= most)
        {
            return None;
        }
        let name = loader.name(number, rng);
        if loader.will_wipe && !self.dataset.wipe_destroys() {
            lock(&self.dataset.loader_wrote).push(&name, None);
        }
        Some(name)
    }

    /// Says whether the store confirmed it.
    async fn put(
        &self,
        key: &str,
        body: &dyn Upload,
        pick: Option<Pick>,
        client: &mut Client,
    ) -> bool {
        // Without this, AIStore skips a write whose checksum is the stored object's.
        let query = self.bucket.location.is_ais().then_some(("skip_vc", "true"));
        let url = self.bucket.root.url(key, query.as_slice());
        let headers = self.bucket.access.ais.checksum.unwrap_or(Checksum::None).headers(body).await;
        let mut request = self.request("put", "PUT", &url);
        (request.body, request.headers) = (Some(body), &headers);
        request.epoch = pick.and_then(|pick| pick.epoch);
        client.call(&request, &mut Discard).await.failure.is_none()
    }
}
