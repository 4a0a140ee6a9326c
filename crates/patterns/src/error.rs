/// Why a pattern could not be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine refused, or was cancelled.
    #[error(transparent)]
    Core(#[from] objload_core::Error),
    /// The bucket cannot be used.
    #[error(transparent)]
    Store(#[from] objload_stores::Error),
    /// The owners of the keys could not be found.
    #[error("cannot find the owners: {0}")]
    Probe(String),
    /// A download cannot be finished with the right bytes.
    #[error("{0}")]
    Download(String),
    /// A member of the fleet could not be started.
    #[error("client {name}: {cause}")]
    Client {
        /// The member.
        name: String,
        /// What went wrong.
        cause: String,
    },
}

impl Error {
    pub(crate) fn invalid(text: impl Into<String>) -> Self {
        objload_core::Error::Invalid(text.into()).into()
    }
}
