//! Credentials, region and endpoint from the standard AWS variables and profiles.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use objload_core::Network;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, DefaultCredentialProvider, ECSCredentialProvider,
    IMDSv2CredentialProvider, SharedConfig,
};
use reqsign_core::{Context, ProvideCredential};
use serde::{Deserialize, Serialize};

use super::{host::context, sign::Signer};
use crate::{Access, Error};

/// A token without a known end is read again this often, since a tool may rewrite its file.
const REREAD: Duration = Duration::from_secs(300);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Credentials {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    pub expires: Option<SystemTime>,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}

fn unusable(error: reqsign_core::Error) -> Error {
    Error::Credentials(match std::error::Error::source(&error) {
        Some(source) => format!("{error}: {source}"),
        None => error.to_string(),
    })
}

/// Fills in what `access` leaves out.
pub(crate) async fn complete(access: &mut Access, network: &Network) -> Result<(), Error> {
    let context = context(network, access.instance_metadata);
    let config = access.profile.iter().fold(SharedConfig::new(), SharedConfig::with_profile);
    let profile = config.load(&context).await.map_err(unusable)?;
    access.region = access.region.take().or(profile.region().map(String::from));
    let configured =
        context.env_var("AWS_ENDPOINT_URL_S3").or(profile.endpoint_url().map(String::from));
    if let (None, Some(configured)) = (&access.endpoint, configured) {
        let parsed = configured
            .parse()
            .map_err(|error| Error::invalid(format!("the configured AWS endpoint: {error}")));
        access.endpoint = Some(parsed?);
    }
    access.credentials = find(access, &context).await?;
    let named = access.profile.clone().or(context.env_var("AWS_PROFILE"));
    let half_a_key =
        context.env_var("AWS_ACCESS_KEY_ID").or(context.env_var("AWS_SECRET_ACCESS_KEY")).is_some();
    match (&access.credentials, named) {
        (None, Some(name)) if profile.get("endpoint_url").is_none() => Err(Error::Credentials(
            format!("the profile {name} does not exist or has none; see ~/.aws/credentials"),
        )),
        (None, None) if half_a_key => {
            Err(Error::Credentials("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()))
        }
        _ => Ok(()),
    }
}

async fn find(access: &Access, context: &Context) -> Result<Option<Credentials>, Error> {
    // The chain would hide the errors of its last providers, and the run would go on anonymously.
    let mut chain = DefaultCredentialProvider::builder().no_web_identity().no_ecs().no_imds();

    if let Some(profile) = &access.profile {
        chain = chain.no_env().with_profile(profile);
    }
    let mut found = chain.build().provide_credential(context).await.map_err(unusable)?;
    if found.is_none() {
        found = AssumeRoleWithWebIdentityCredentialProvider::new()
            .provide_credential(context)
            .await
            .map_err(unusable)?;
    }
    if found.is_none() {
        found = ECSCredentialProvider::new().provide_credential(context).await.map_err(unusable)?;
    }
    if found.is_none() && access.instance_metadata {
        found =
            IMDSv2CredentialProvider::new().provide_credential(context).await.map_err(unusable)?;
    }
    let Some(found) = found else { return Ok(None) };
    let parts =
        [&found.access_key_id, &found.secret_access_key].into_iter().chain(&found.session_token);
    if parts.flat_map(|part| part.trim().chars()).any(char::is_control) {
        return Err(Error::Credentials("they hold a control character".into()));
    }
    Ok(Some(Credentials {
        id: found.access_key_id.trim().into(),
        secret: found.secret_access_key.trim().into(),
        token: found.session_token.map(|token| token.trim().into()),
        expires: found.expires_in.map(|time| time.as_system_time()),
    }))
}

/// Renews temporary credentials when half of their time is left. The old ones stay if that fails.
pub(crate) async fn keep_fresh(signer: Arc<Signer>, access: Access, network: Network) {
    let context = context(&network, access.instance_metadata);
    while let Some(current) =
        signer.credentials.load_full().filter(|it| it.token.is_some() || it.expires.is_some())
    {
        let left =
            current.expires.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        tokio::time::sleep(left.map_or(REREAD, |left| left / 2).max(Duration::from_secs(1))).await;
        if let Ok(Some(fresh)) = find(&access, &context).await {
            signer.credentials.store(Some(fresh.into()));
        }
    }
}
