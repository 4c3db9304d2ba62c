//! Gets one certificate from an ACME authority, by HTTP challenges that nginx answers.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Identifier, NewAccount, NewOrder, Order,
    OrderStatus, RetryPolicy,
};
use tempfile::TempPath;
use weir_config::{Acme, KeyPair};

use crate::Shared;

const PATIENCE: Duration = Duration::from_secs(180);
const POLLING: RetryPolicy = RetryPolicy::new().timeout(Duration::from_secs(80));

type Fault = Box<dyn std::error::Error + Send + Sync>;

/// An error is in words for the operator.
pub async fn obtain(app: &Shared, authority: &Acme, hosts: &[String]) -> Result<KeyPair, String> {
    let issued = tokio::time::timeout(PATIENCE, issue(app, authority, hosts)).await;
    issued.map_err(|_| "the authority takes too long".to_owned())?.map_err(|fault| {
        let causes =
            std::iter::successors(Some(&*fault as &dyn std::error::Error), |it| it.source());
        causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
    })
}

async fn issue(app: &Shared, authority: &Acme, hosts: &[String]) -> Result<KeyPair, Fault> {
    let identifier = |host: &String| match host.trim_matches(['[', ']']).parse() {
        Ok(address) => Identifier::Ip(address),
        Err(_) => Identifier::Dns(host.to_ascii_lowercase()),
    };
    let identifiers: Vec<_> = hosts.iter().map(identifier).collect();
    let wanted = NewOrder::new(&identifiers);
    let mut order = match account(app, authority, false).await?.new_order(&wanted).await {
        Err(instant_acme::Error::Api(problem))
            if problem.r#type.as_ref().is_some_and(|it| it.ends_with(":accountDoesNotExist")) =>
        {
            account(app, authority, true).await?.new_order(&wanted).await?
        }
        order => order?,
    };
    let _answers = answer_challenges(&mut order, &app.setup.challenge_dir).await?;
    if order.poll_ready(&POLLING).await? != OrderStatus::Ready {
        return Err(refusal(&mut order).await?.into());
    }
    let key = order.finalize().await?;
    Ok(super::pem::read(&order.poll_certificate(&POLLING).await?, &key)?)
}

/// The stored account for this authority and contact, or a new one.
async fn account(app: &Shared, authority: &Acme, anew: bool) -> Result<Account, Fault> {
    let Acme { directory, contact, trusted_certificates } = authority;
    let tls = weir_tls::client(trusted_certificates.as_deref())?;
    let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1();
    let http = Client::builder(TokioExecutor::new()).build(connector.build());
    let builder = Account::builder_with_http(Box::new(http));

    let contact = contact.as_ref().map(|address| format!("mailto:{address}"));
    let setting = format!("acme {directory} {}", contact.as_deref().unwrap_or_default());
    let name = setting.clone();
    let stored = app.blocking(move |app| Ok(app.store.setting(&name)?)).await?;
    if let Some(credentials) = stored.filter(|_| !anew) {
        return Ok(builder.from_credentials(serde_json::from_str(&credentials)?).await?);
    }
    let contact = &Vec::from_iter(contact.as_deref());
    let new = NewAccount { contact, terms_of_service_agreed: true, only_return_existing: false };
    let (account, credentials) = builder.create(&new, directory.clone(), None).await?;
    let credentials = serde_json::to_string(&credentials)?;
    app.blocking(move |app| Ok(app.store.set_setting(&setting, &credentials)?)).await?;
    Ok(account)
}

/// The answers are served until the result is dropped.
async fn answer_challenges(order: &mut Order, folder: &Path) -> Result<Vec<TempPath>, Fault> {
    let (mut answers, mut authorizations) = (Vec::new(), order.authorizations());
    while let Some(mut authorization) = authorizations.next().await.transpose()? {
        if authorization.status == AuthorizationStatus::Valid {
            continue;
        }
        let challenge = authorization.challenge(ChallengeType::Http01);
        let mut challenge = challenge.ok_or("the authority offers no HTTP challenge")?;
        // It becomes the name of a file.
        if !challenge.token.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)) {
            return Err("the authority's token is malformed".into());
        }
        let file = folder.join(&challenge.token);
        fs::write(&file, challenge.key_authorization().as_str())?;
        fs::set_permissions(&file, Permissions::from_mode(0o644))?;
        answers.push(TempPath::try_from_path(file)?);
        challenge.set_ready().await?;
    }
    Ok(answers)
}

/// Why the authority has given up on an order.
async fn refusal(order: &mut Order) -> Result<String, Fault> {
    let mut authorizations = order.authorizations();
    while let Some(mut authorization) = authorizations.next().await.transpose()? {
        let challenges = &authorization.refresh().await?.challenges;
        if let Some(problem) = challenges.iter().find_map(|it| it.error.as_ref()) {
            return Ok(problem.to_string());
        }
    }
    Ok("the authority has refused the order".to_owned())
}
