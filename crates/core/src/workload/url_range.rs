//! URLs that are written with ranges.

use serde::{Deserialize, Serialize};

use crate::{Error, Template, Url};

const MAX_HOSTS: u64 = 4000;

/// The URLs that a text such as `http://worker-{1..4}/shard-{000..999}` stands for. The hosts turn
/// fastest, so that a run in order loads them all at once.
///
/// ```
/// let urls = objload_core::UrlRange::parse("http://w{1..2}/shard-{000..999}")?;
/// assert_eq!((urls.count(), urls.url(3).as_str()), (2000, "http://w2/shard-001"));
/// # Ok::<(), objload_core::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct UrlRange {
    origins: Vec<Url>,
    /// The paths and queries.
    targets: Template,
}

impl UrlRange {
    /// Reads a URL whose ranges are written as in a [`Template`].
    ///
    /// # Errors
    ///
    /// If a range or one of the URLs is not valid, or there are over 4,000 hosts.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Template::parse(text)?.last().parse::<Url>()?;
        let host_at = text.find("://").map_or(0, |scheme| scheme + "://".len());
        let path_at = text[host_at..].find(['/', '?']).map_or(text.len(), |host| host_at + host);
        let origins = Template::parse(&text[..path_at])?;
        if origins.count() > MAX_HOSTS {
            return Err(Error::invalid("a range may name 4,000 hosts at most"));
        }
        Ok(Self {
            origins: origins.names().map(|origin| origin.parse()).collect::<Result<_, _>>()?,
            targets: Template::parse(&text[path_at..])?,
        })
    }

    /// How many URLs it stands for.
    pub fn count(&self) -> u64 {
        self.targets.count().saturating_mul(self.origins.len() as u64)
    }

    /// The URL at `index`.
    pub fn url(&self, index: u64) -> Url {
        let hosts = self.origins.len() as u64;
        self.origins[(index % hosts) as usize].with_target(&self.targets.name(index / hosts))
    }

    /// The same URLs, each as [`Url::with_authority`] makes it.
    ///
    /// # Errors
    ///
    /// If `authority` is not a host with an optional port.
    pub fn with_authority(&self, authority: &str) -> Result<Self, Error> {
        let origins = self.origins.iter().map(|origin| origin.with_authority(authority));
        Ok(Self { origins: origins.collect::<Result<_, _>>()?, targets: self.targets.clone() })
    }

    /// The root of each host.
    pub fn origins(&self) -> &[Url] {
        &self.origins
    }
}

impl From<&Url> for UrlRange {
    fn from(url: &Url) -> Self {
        Self { origins: vec![url.with_target("/")], targets: Template::literal(url.target()) }
    }
}

impl std::fmt::Debug for UrlRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A `Url` hides its query, which may hold a signature, and a template does not.
        f.debug_struct("UrlRange")
            .field("first", &self.url(0))
            .field("count", &self.count())
            .finish()
    }
}
