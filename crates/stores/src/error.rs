use objload_core::Failure;

/// Why a bucket cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The engine refused, or was cancelled.
    #[error(transparent)]
    Core(#[from] objload_core::Error),
    /// Credentials are configured, but cannot be had.
    #[error("cannot get credentials: {0}")]
    Credentials(String),
    /// The store refused a management request.
    #[error("{advice} ({failure})")]
    Refused {
        /// What to do.
        advice: String,
        /// What it answered.
        failure: Failure,
    },
    /// The store answered with something that makes no sense.
    #[error("{0}")]
    BadReply(String),
    /// AIStore has no such bucket.
    #[error("there is no bucket {0}; check both, or use --create-bucket")]
    NoBucket(String),
    /// There is no object to read.
    #[error("{0} holds no object; check the prefix, or fill it first with --put 100 -n 1000")]
    Empty(String),
}

impl Error {
    pub(crate) fn invalid(text: impl Into<String>) -> Self {
        objload_core::Error::Invalid(text.into()).into()
    }
}
