//! Requests on a connection of their own, outside the pool: for churn, pipelining and sessions.

use super::{
    Client, Outcome,
    connection::{Close, Connection},
    exchange::Exchange,
    flight::Flight,
    reading::{Reading, Verdict},
    upload::Sending,
};
use crate::{Failure, FailureKind, Request, Sink, http::Clearance};

/// One connection that a workload holds. It opens with the first request, and closes when dropped.
#[derive(Default)]
pub struct Link(Option<(Box<Connection>, usize)>);

impl Link {
    /// Whether it is open, and the server has not asked to close it.
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    fn close(&mut self, reason: Close) {
        if let Some((connection, _)) = self.0.take() {
            connection.close(reason);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close(Close::ClientAsked);
    }
}

impl Client {
    /// Sends all `calls` on `link` at once, then reads their replies in order. No redirect is
    /// followed and nothing is retried. There is an outcome for each call that was begun.
    pub async fn pipeline(
        &mut self,
        link: &mut Link,
        calls: &mut [(Request<'_>, &mut dyn Sink)],
    ) -> Vec<Outcome> {
        let (tally, due) = (self.shard.tally.clone(), self.due.take());
        let mut begun = Vec::new();
        for (request, _) in calls.iter_mut() {
            request.follow = false;
            let mut flight = Flight::new(&tally, request, due);
            let sending = self.begin(link, request, &mut flight).await;
            let went_out = sending.as_ref().is_ok_and(Sending::is_whole);
            begun.push((flight, sending));
            if !went_out {
                break;
            }
        }
        let mut outcomes = Vec::new();
        for ((mut flight, sending), (request, sink)) in begun.into_iter().zip(calls) {
            let (verdict, close) = match (sending, &mut link.0) {
                (Ok(sending), Some((connection, _))) => {
                    flight.now = std::time::Instant::now();
                    let mut exchange =
                        Exchange { shard: &self.shard, watch: &self.watch, connection };
                    exchange
                        .receive(sending, Reading::new(request, request.url, *sink, &mut flight))
                        .await
                }
                (Ok(_), None) => (
                    Err(Failure::new(
                        FailureKind::ConnectionClosed,
                        "closed with calls still in the pipeline",
                    )),
                    None,
                ),
                (Err(failure), _) => (Err(failure), Some(Close::Failure)),
            };
            close.into_iter().for_each(|reason| link.close(reason));
            outcomes.push(flight.land(verdict.map(|verdict| matches!(verdict, Verdict::Served))));
        }
        self.watch.rest();
        outcomes
    }

    async fn begin(
        &mut self,
        link: &mut Link,
        request: &Request<'_>,
        flight: &mut Flight<'_>,
    ) -> Result<Sending, Failure> {
        let (connection, node) = match &mut link.0 {
            Some(open) => open,
            closed => {
                let route = self.route(request.url, flight).await?;
                let account = flight.visit(route.node);
                closed.insert((
                    Box::pin(self.connect(request.url, route, account, flight)).await?,
                    route.node,
                ))
            }
        };
        flight.visit(*node);
        self.head.clear();
        request.write_head(
            request.url,
            self.shard.network(),
            Clearance::Everything,
            &mut self.head,
        );
        let mut exchange = Exchange { shard: &self.shard, watch: &self.watch, connection };
        exchange.send(&mut self.head, request.body, flight).await
    }
}
