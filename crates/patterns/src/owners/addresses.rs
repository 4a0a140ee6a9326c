//! How workers are named, ordered and told apart.

use objload_core::{Control, Network, Url, with_client};

use crate::error::Error;

/// `HOST:PORT`, even if the port is the scheme's usual one.
pub(super) fn address(root: &Url) -> String {
    format!("{}:{}", root.host(), root.port())
}

/// A sort key that puts `worker-2` before `worker-10`.
pub(super) fn natural_order(root: &Url) -> Vec<(usize, Vec<u8>)> {
    let address = address(root);
    let chunks = address.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    // A shorter number is the smaller one, and every number comes before text.
    let rank = |chunk: &[u8]| if chunk[0].is_ascii_digit() { chunk.len() } else { usize::MAX };
    chunks.map(|chunk| (rank(chunk), chunk.to_vec())).collect()
}

/// The addresses that each URL leads to. A name that cannot be resolved stands for itself.
pub(super) async fn resolve_all(
    roots: Vec<Url>,
    network: &Network,
    control: &Control,
) -> Result<Vec<Vec<String>>, Error> {
    let resolved = with_client(network, control, async move |client| {
        let mut resolved = Vec::new();
        for root in &roots {
            resolved.push(client.nodes(root).await.unwrap_or_else(|_| vec![address(root)]));
        }
        resolved
    });
    Ok(resolved.await?)
}
