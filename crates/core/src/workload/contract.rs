use std::ops::ControlFlow;

use crate::{Client, Turn, Url, report::Facts};

/// What each turn of a run does. One value is shared by all load threads.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use objload_core::{Client, Control, Discard, Plan, Request, Turn, Url, Workload, run};
///
/// /// Asks for an object's size and then reads it, as many readers do.
/// struct HeadThenGet(Url);
///
/// impl Workload for HeadThenGet {
///     async fn perform(&self, _: Turn, client: &mut Client) -> ControlFlow<()> {
///         let span = client.span("open");
///         let head = client.call(&Request::new("head", "HEAD", &self.0), &mut Discard).await;
///         let get = client.call(&Request::new("get", "GET", &self.0), &mut Discard).await;
///         match head.failure.or(get.failure) {
///             None => span.succeed(),
///             Some(_) => span.fail(),
///         }
///         ControlFlow::Continue(())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let cluster = objload_sim::Cluster::start(Default::default()).await?;
/// # let url = cluster.urls()[0].parse()?;
/// let report = run(&Plan::counted(10), HeadThenGet(url).into(), &Control::default()).await?;
/// assert_eq!((report.spans[0].ok, report.total.requests.ok), (10, 20));
/// # Ok(()) }
/// ```
pub trait Workload: Send + Sync + 'static {
    /// Takes one turn. As a rule that is one request, but it may be a session or an upload in parts.
    ///
    /// `Break` says that nothing was left to do, and ends the run once the other turns have ended.
    /// When the window closes, the future is dropped wherever it is.
    fn perform(&self, turn: Turn, client: &mut Client) -> impl Future<Output = ControlFlow<()>>;

    /// The workload as JSON, without secrets, for the report's `plan`.
    fn describe(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Records what findings and requirements must know about the workload, after it has run.
    fn add_facts(&self, _facts: &mut Facts) {}

    /// How many turns this client will take after the warm-up, if that is known.
    fn turns(&self) -> Option<u64> {
        None
    }

    /// A URL of each origin, so that names are looked up before the window opens.
    fn origins(&self) -> Vec<Url> {
        Vec::new()
    }
}
