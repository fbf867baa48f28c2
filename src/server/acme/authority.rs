//! Ordering a certificate from the CA, with the HTTP-01 challenge.

use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Error, Identifier, NewAccount, NewOrder, Order,
    OrderStatus, RetryPolicy,
};
use parking_lot::Mutex;

use super::store::{ACCOUNT, Store};
use super::transport::Transport;

const POLLING: RetryPolicy = RetryPolicy::new().backoff(1.5).timeout(Duration::from_secs(90));

pub struct Authority {
    pub directory: String,
    contact: Option<String>,
    store: Store,
    /// The account's credentials, as JSON.
    account: Mutex<Option<Vec<u8>>>,
    /// The latest challenge's token and its answer. One order runs at a time.
    challenge: Mutex<Option<(String, String)>>,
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
            challenge: Mutex::default(),
        }
    }

    pub fn answer(&self, token: &str) -> Option<String> {
        let challenge = self.challenge.lock();
        challenge.as_ref().filter(|(asked, _)| asked == token).map(|(_, answer)| answer.clone())
    }

    /// A new key and its chain, as PEM.
    pub async fn order(&self, name: &str) -> Result<String, Error> {
        let mut order = self.open_order(name).await?;
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            if authorization.status == AuthorizationStatus::Pending {
                let mut challenge = (authorization.challenge(ChallengeType::Http01))
                    .ok_or(Error::Str("the CA offers no HTTP-01 challenge"))?;
                let answer = challenge.key_authorization().as_str().to_owned();
                *self.challenge.lock() = Some((challenge.token.clone(), answer));
                challenge.set_ready().await?;
            }
        }
        if order.poll_ready(&POLLING).await? != OrderStatus::Ready {
            return Err(why_invalid(&mut order).await);
        }
        let key = order.finalize().await?;
        Ok(key + &order.poll_certificate(&POLLING).await?)
    }

    /// With the account that we have, unless the CA has forgotten or closed it.
    async fn open_order(&self, name: &str) -> Result<Order, Error> {
        let names = [Identifier::Dns(name.to_owned())];
        let builder = || Account::builder_with_http(Box::new(Transport));
        let known = self.account.lock().as_ref().and_then(|json| serde_json::from_slice(json).ok());
        if let Some(credentials) = known {
            let account = builder().from_credentials(credentials).await?;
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
        let (account, credentials) = builder().create(&new, self.directory.clone(), None).await?;
        let json = serde_json::to_vec(&credentials)?;
        *self.account.lock() = Some(json.clone());
        self.store.write(ACCOUNT, contact.unwrap_or_default(), json).await;
        account.new_order(&NewOrder::new(&names)).await
    }
}

fn disowns_account(error: &Error) -> bool {
    let Error::Api(problem) = error else { return false };
    let kind = problem.r#type.as_deref().and_then(|kind| kind.rsplit(':').next());
    matches!(kind, Some("accountDoesNotExist" | "unauthorized"))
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
