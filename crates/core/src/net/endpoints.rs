//! Deals requests out to the endpoints of a store.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Url;

/// [`Network::endpoints`](crate::Network::endpoints), and whose turn it is on any thread.
pub(crate) struct Endpoints {
    urls: Vec<Url>,
    turn: AtomicU64,
    /// The client's rank, so that the members of a fleet do not all begin at the same endpoint.
    rank: u64,
}

impl Endpoints {
    pub(crate) fn new(urls: &[Url], rank: u64) -> Self {
        Self { urls: urls.into(), turn: AtomicU64::new(0), rank }
    }

    pub(crate) fn count(&self) -> usize {
        self.urls.len()
    }

    /// The endpoint whose turn it is, and `url` at that endpoint. The `failed` ones are passed
    /// over, unless that leaves none. It is `None` if `url` is not one of the store's.
    pub(crate) fn next(&self, url: &Url, failed: &[usize]) -> Option<(usize, Url)> {
        let subdomain = self.subdomain_of(url)?;
        let count = self.urls.len();
        let mut endpoint = self.take_turn();
        if failed.contains(&endpoint) && failed.len() < count {
            // All others share these turns. The next in the list would get them all.
            let others = Vec::from_iter((0..count).filter(|other| !failed.contains(other)));
            endpoint = others[scatter(self.turn.load(Relaxed), others.len() as u64) as usize];
        }
        Some((endpoint, url.at_endpoint(subdomain, &self.urls[endpoint])))
    }

    /// `url` at each endpoint but the first.
    pub(crate) fn others(&self, url: &Url) -> Vec<Url> {
        let Some(subdomain) = self.subdomain_of(url) else { return Vec::new() };
        self.urls[1..].iter().map(|endpoint| url.at_endpoint(subdomain, endpoint)).collect()
    }

    /// What comes before the first endpoint's name in the host of `url`: nothing, or `bucket.`.
    fn subdomain_of<'a>(&self, url: &'a Url) -> Option<&'a str> {
        let [first, _, ..] = &self.urls[..] else { return None };
        let subdomain = url.authority().strip_suffix(first.authority())?;
        let is_under = subdomain.is_empty() || subdomain.ends_with('.');
        (is_under && url.is_tls() == first.is_tls()).then_some(subdomain)
    }

    /// Each round has every endpoint once, but begins at another one. In a fixed order, a workload
    /// that sends HEAD and GET by turns would send all of its GETs to one of two endpoints.
    fn take_turn(&self) -> usize {
        let count = self.urls.len() as u64;
        let turn = self.turn.fetch_add(1, Relaxed);
        ((turn + self.rank + scatter(turn / count, count)) % count) as usize
    }
}

/// Maps 0, 1, 2... evenly onto `0..count`, in an order without a period: by the golden ratio.
pub fn scatter(number: u64, count: u64) -> u64 {
    ((u128::from(number.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * u128::from(count)) >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(count: usize) -> Endpoints {
        let url = |index| format!("http://s{index}:9000").parse().unwrap();
        Endpoints::new(&Vec::from_iter((0..count).map(url)), 0)
    }

    fn deal(count: usize, turns: usize, failed: &[usize]) -> Vec<usize> {
        let (endpoints, url) = (endpoints(count), "http://s0:9000/k".parse().unwrap());
        (0..turns).map(|_| endpoints.next(&url, failed).unwrap().0).collect()
    }

    #[test]
    fn each_round_has_every_endpoint_and_no_period_favours_one() {
        for count in [2, 3, 8] {
            let dealt = deal(count, 2400 * count, &[]);
            assert!(dealt.chunks(count).all(|round| (0..count).all(|it| round.contains(&it))));
            for period in 2..=8 {
                let every_nth = Vec::from_iter(dealt.iter().step_by(period));
                let first = every_nth.iter().filter(|&&&it| it == 0).count() * count;
                assert!(first.abs_diff(every_nth.len()) < every_nth.len() / 10, "{count} {period}");
            }
        }
    }

    #[test]
    fn the_others_share_the_turns_of_one_that_failed() {
        let dealt = deal(4, 3000, &[1]);
        let turns_of = |endpoint| dealt.iter().filter(|&&it| it == endpoint).count();
        assert_eq!(turns_of(1), 0);
        assert!([0, 2, 3].map(turns_of).iter().all(|turns| (950..1050).contains(turns)));
        assert_eq!(deal(2, 2, &[0, 1]), [0, 1]);
    }

    #[test]
    fn only_the_stores_own_urls_move() {
        let moved = |text: &str| endpoints(2).others(&text.parse().unwrap());
        assert_eq!(moved("http://data.s0:9000/k?a=b")[0].as_str(), "http://data.s1:9000/k?a=b");
        for other in
            ["http://xs0:9000/k", "http://s0:9001/k", "https://s0:9000/k", "http://s1:9000"]
        {
            assert_eq!(moved(other), []);
        }
    }
}
