//! What the sources of credentials send.

use super::{damage, rounds};
use crate::{s3::store, support::*};

/// The secret key is `S3CRET` many times over, so that some of it outlasts any damage.
const SECRET: &str = "S3CRETS3CRETS3CRETS3CRETS3CRETS3CRETS3CRET";

/// Reads a bucket with the credentials that `config` leads to, and returns whether that worked.
/// The token service, if it is asked, answers with `document`.
///
/// A run must sign every request or send none, and must show the secret nowhere.
fn run_with(config: &str, document: &[u8]) -> bool {
    let reply = document.to_vec();
    let sts =
        Script::start(move |seen, peer| peer.body(seen).and_then(|_| peer.reply("200 OK", &reply)));
    let server = store(|_, peer| peer.reply("200 OK", "x"));
    let site = Site::new();
    let mut run = command(BINARY, &format!("-n 1 -c 1 s3://data --endpoint {}", server.url("")));
    run.env("AWS_ENDPOINT_URL_STS", sts.url(""));
    let ran = Ran::of(run.env("AWS_CONFIG_FILE", site.write("config", config)));
    let output = ran.stdout + &ran.stderr;
    let context = format!("{}: {output}", document.escape_ascii());
    assert!(matches!(ran.code, Some(0..=2)), "{context}");
    assert!(!output.contains("S3CRET") && !output.contains('\x1b'), "{context}");
    assert_eq!(server.seen().is_empty(), ran.code != Some(0), "{context}");
    for seen in server.seen() {
        assert!(seen.header("authorization").is_some(), "{context}");
        let mut fields = seen.head.trim_end().split("\r\n").skip(1);
        assert!(
            fields.all(|it| it.contains(": ") && !it.contains(['\r', '\n', '\0'])),
            "{context}"
        );
    }
    ran.code == Some(0)
}

fn check_source(document: &str, run: impl Fn(Vec<u8>) -> bool) {
    assert!(run(document.into()));
    let refused = rounds(30).map(|mut rng| run(damage(document, &mut rng))).filter(|ran| !ran);
    assert!(refused.count() > 0);
}

#[test]
fn a_damaged_role_is_used_or_refused_and_never_shown() {
    let document = format!(
        "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASIAOFSOMELENGTH</AccessKeyId>\
         <SecretAccessKey>{SECRET}</SecretAccessKey><SessionToken>{}</SessionToken>\
         <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
        "token/".repeat(40)
    );
    let config = "[default]\nrole_arn = arn:aws:iam::1:role/r\nsource_profile = keys\n\
                  [profile keys]\naws_access_key_id = a\naws_secret_access_key = s\n";
    check_source(&document, |document| run_with(config, &document));
}

#[test]
fn damaged_output_of_a_credential_process_is_used_or_refused_and_never_shown() {
    let document = format!(
        r#"{{"Version":1,"AccessKeyId":"ASIAOFSOMELENGTH","SecretAccessKey":"{SECRET}","SessionToken":"{}","Expiration":"2999-01-01T00:00:00Z"}}"#,
        "token/".repeat(20)
    );
    let site = Site::new();
    check_source(&document, |document| {
        let config =
            format!("[default]\ncredential_process = cat {}", site.write("keys", &document));
        run_with(&config, &document)
    });
}
