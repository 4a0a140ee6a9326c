use std::{collections::HashSet, ops::ControlFlow, sync::Arc};

use crate::{
    Client, Discard, Error, Picker, Placement, Request, Selection, Share, Turn, Url, Workload,
};

/// Requests each of a list of URLs, and drops the bodies.
#[derive(Debug)]
pub struct UrlReads {
    urls: Arc<[Url]>,
    selection: Selection,
    operation: String,
    picker: Picker,
    placement: Placement,
}

impl UrlReads {
    /// For `share` of the reads that `selection` describes.
    pub fn new(
        urls: impl Into<Arc<[Url]>>,
        selection: &Selection,
        seed: u64,
        share: Share,
    ) -> Result<Self, Error> {
        let urls = urls.into();
        selection.check()?;
        if urls.is_empty() {
            return Err(Error::invalid("there is no URL to request"));
        }
        if selection.random_offset {
            return Err(Error::invalid(
                "random ranges need the sizes from a listing; give a bucket as the target",
            ));
        }
        Ok(Self {
            picker: Picker::new(urls.len(), selection, seed, share),
            operation: selection.method.to_ascii_lowercase(),
            selection: selection.clone(),
            placement: Placement::default(),
            urls,
        })
    }

    /// Sends each request straight to its worker.
    pub fn placed(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }
}

impl Workload for UrlReads {
    async fn perform(&self, turn: Turn, client: &mut Client) -> ControlFlow<()> {
        let Some(pick) = self.picker.next(turn) else { return ControlFlow::Break(()) };
        let mut request =
            Request::new(&self.operation, &self.selection.method, &self.urls[pick.index]);
        (request.range, request.epoch) = (self.selection.range, pick.epoch);
        request.via = self.placement.worker(pick.index);
        client.call(&request, &mut Discard).await;
        ControlFlow::Continue(())
    }

    fn describe(&self) -> serde_json::Value {
        let first: Vec<_> = self.urls.iter().take(3).map(Url::to_string).collect();
        serde_json::json!({ "targets": first, "keys": self.urls.len(), "selection": self.selection })
    }

    fn turns(&self) -> Option<u64> {
        self.picker.picks()
    }

    fn origins(&self) -> Vec<Url> {
        let mut seen = HashSet::new();
        self.urls
            .iter()
            .chain(&self.placement.workers)
            .filter(|url| seen.insert(url.origin()))
            .cloned()
            .collect()
    }
}
