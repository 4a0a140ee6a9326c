//! objload uses no proxy. Whoever has set one, for curl or the AWS CLI, is told so.

use std::net::IpAddr;

use objload_core::Url;

/// What to tell the user if the environment asks for a proxy for any of `urls`.
pub fn proxy_notice<'a>(urls: impl IntoIterator<Item = &'a Url>) -> Option<String> {
    let exceptions = first_set(&["no_proxy", "NO_PROXY"]).unwrap_or_default().1;
    let for_http = first_set(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]);
    let for_https = first_set(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]);
    urls.into_iter().find_map(|url| {
        // The variable's value is not shown, since it may hold a password.
        let (name, _) = if url.is_tls() { &for_https } else { &for_http }.as_ref()?;
        if exceptions.split([',', ' ']).any(|entry| exempts(entry, url)) {
            return None;
        }
        Some(format!(
            "{name} is set, but objload uses no proxy: requests go straight to {}",
            url.authority()
        ))
    })
}

fn first_set(names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| {
        let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
        Some((name, value.to_string_lossy().into_owned()))
    })
}

/// Whether an entry of `NO_PROXY` covers `url`.
fn exempts(entry: &str, url: &Url) -> bool {
    let host = url.host().trim_matches(['[', ']']);
    if let Some((network, bits)) = entry.split_once('/') {
        return match (network.parse(), host.parse(), bits.parse::<u32>()) {
            (Ok(IpAddr::V4(network)), Ok(IpAddr::V4(host)), Ok(bits)) => {
                (network.to_bits() ^ host.to_bits()).leading_zeros() >= bits
            }
            (Ok(IpAddr::V6(network)), Ok(IpAddr::V6(host)), Ok(bits)) => {
                (network.to_bits() ^ host.to_bits()).leading_zeros() >= bits
            }
            _ => false,
        };
    }
    let name = entry.trim_start_matches(['*', '.']).to_ascii_lowercase();
    let name = name.strip_suffix(&format!(":{}", url.port())).unwrap_or(&name);
    let name = name.trim_matches(['[', ']']);
    entry == "*" || (!name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_proxy_covers_names_ports_and_networks() {
        for (entry, host, expected) in [
            ("*", "a", true),
            ("", "a", false),
            (".Lab.test", "s3.lab.test", true),
            ("lab.test", "biglab.test", false),
            ("a:9000", "a:9000", true),
            ("a:9000", "a", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/16", "10.1.2.3", false),
            ("::1", "[::1]:81", true),
        ] {
            let url = format!("http://{host}").parse().unwrap();
            assert_eq!(super::exempts(entry, &url), expected, "{entry} {host}");
        }
    }
}
