//! Ordering a certificate from the CA, with the HTTP-01 challenge.

use std::collections::BTreeMap;
use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeStatus, ChallengeType, Error,
    Identifier, NewAccount, NewOrder, Order, OrderStatus, RetryPolicy,
};
use parking_lot::Mutex;
use rcgen::{CertificateParams, DistinguishedName, KeyPair};

use super::plan::Placed;
use super::store::{ACCOUNT, Store};
use super::transport::{Transport, busy};

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(90));

pub struct Authority {
    pub directory: String,
    contact: Option<String>,
    store: Store,
    /// The account's credentials, as JSON.
    account: Mutex<Option<Vec<u8>>>,
    /// Each name's latest challenge: its token and its answer.
    challenges: Mutex<BTreeMap<String, (String, String)>>,
}

impl Authority {
    pub fn new(directory: &str, email: Option<&str>, store: Store) -> Self {
        let contact = email.map(|email| format!("mailto:{email}"));
        let account =
            store.read(ACCOUNT, contact.as_deref().unwrap_or_default(), |json| Some(json.to_vec()));
        Self {
            directory: directory.to_owned(),
            contact,
            store,
            account: Mutex::new(account),
            challenges: Mutex::default(),
        }
    }

    pub fn answer(&self, token: &str) -> Option<String> {
        let challenges = self.challenges.lock();
        challenges.values().find(|(asked, _)| asked == token).map(|(_, answer)| answer.clone())
    }

    /// The second at which the CA wants a certificate renewed, and for how many that advice lasts.
    pub async fn advice(&self, id: &CertificateIdentifier<'_>) -> Result<(i64, i64), Error> {
        let account = self.known_account().await?.ok_or("an account")?;
        let (info, lasts) = account.renewal_info(id).await?;
        let window = info.suggested_window;
        let (start, end) = (window.start.unix_timestamp(), window.end.unix_timestamp());
        if end <= start {
            return Err(Error::Str("a window for the renewal"));
        }
        // A random point that stays put, since the first of many draws to pass would be an early one.
        let draw = i64::from(crc32fast::hash(id.serial.as_bytes()));
        Ok((start + draw % (end - start), lasts.as_secs() as i64))
    }

    /// `None` if the CA has forgotten the order or its account.
    pub async fn resume(&self, placed: &Placed) -> Result<Option<Order>, Error> {
        let Some(account) = self.known_account().await? else { return Ok(None) };
        match account.order(placed.url.clone()).await {
            Err(error @ Error::Api(_)) if is_refusal(&error) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Takes an order on from wherever it stands. Gives the key and its chain, as PEM.
    pub async fn complete(&self, mut order: Order, name: &str, key: &str) -> Result<String, Error> {
        if order.state().status == OrderStatus::Pending {
            self.accept_challenges(&mut order, name).await?;
            order.poll_ready(&POLLING).await?;
        }
        match order.state().status {
            OrderStatus::Invalid => return Err(why_invalid(&mut order).await),
            OrderStatus::Ready => {
                let request = signing_request(name, key).map_err(|_| Error::KeyRejected)?;
                order.finalize_csr(request.der()).await?;
            }
            _ => {}
        }
        Ok(key.to_owned() + &order.poll_certificate(&POLLING).await?)
    }

    async fn accept_challenges(&self, order: &mut Order, name: &str) -> Result<(), Error> {
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            if authorization.status == AuthorizationStatus::Pending {
                let mut challenge = (authorization.challenge(ChallengeType::Http01))
                    .ok_or(Error::Str("the CA offers no HTTP-01 challenge"))?;
                let answer = challenge.key_authorization().as_str().to_owned();
                self.challenges.lock().insert(name.to_owned(), (challenge.token.clone(), answer));
                if challenge.status == ChallengeStatus::Pending {
                    challenge.set_ready().await?;
                }
            }
        }
        Ok(())
    }

    async fn known_account(&self) -> Result<Option<Account>, Error> {
        let known = self.account.lock().as_ref().and_then(|json| serde_json::from_slice(json).ok());
        let Some(credentials) = known else { return Ok(None) };
        Account::builder_with_http(Box::new(Transport))
            .from_credentials(credentials)
            .await
            .map(Some)
    }

    /// A new order, with the account that we have, unless the CA has forgotten or closed it.
    pub async fn place(
        &self,
        name: &str,
        replaces: Option<CertificateIdentifier<'_>>,
    ) -> Result<Order, Error> {
        let names = [Identifier::Dns(name.to_owned())];
        if let Some(account) = self.known_account().await? {
            if let Some(id) = replaces {
                match account.new_order(&NewOrder::new(&names).replaces(id)).await {
                    // It may be replaced already, or another account's.
                    Err(error) if busy(&error).is_none() => {}
                    result => return result,
                }
            }
            match account.new_order(&NewOrder::new(&names)).await {
                Err(error) if disowns_account(&error) => {}
                result => return result,
            }
        }
        let contact = self.contact.as_deref();
        let new = NewAccount {
            contact: contact.as_slice(),
            terms_of_service_agreed: true,
            only_return_existing: false,
        };
        let builder = Account::builder_with_http(Box::new(Transport));
        let (account, credentials) = builder.create(&new, self.directory.clone(), None).await?;
        let json = serde_json::to_vec(&credentials)?;
        *self.account.lock() = Some(json.clone());
        self.store.write(ACCOUNT, contact.unwrap_or_default(), json).await;
        account.new_order(&NewOrder::new(&names)).await
    }
}

fn signing_request(
    name: &str,
    key: &str,
) -> Result<rcgen::CertificateSigningRequest, rcgen::Error> {
    let mut params = CertificateParams::new([name.to_owned()])?;
    params.distinguished_name = DistinguishedName::new();
    params.serialize_request(&KeyPair::from_pem(key)?)
}

fn kind(error: &Error) -> Option<&str> {
    let Error::Api(problem) = error else { return None };
    problem.r#type.as_deref()?.rsplit(':').next()
}

fn disowns_account(error: &Error) -> bool {
    matches!(kind(error), Some("accountDoesNotExist" | "unauthorized"))
}

/// Whether the order is lost, and not just held up.
pub fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Api(_) | Error::Str(_) | Error::KeyRejected)
        && kind(error) != Some("badNonce")
}

/// The cause is in the failed challenge, and not in the order.
async fn why_invalid(order: &mut Order) -> Error {
    if let Some(Ok(mut authorization)) = order.authorizations().next().await
        && let Ok(state) = authorization.refresh().await
        && let Some(problem) = state.challenges.iter().find_map(|challenge| challenge.error.clone())
    {
        return Error::Api(problem);
    }
    Error::Str("the CA could not validate the name")
}
