//! Getting one plan's certificate into its files: by finishing an earlier run's order, or by a
//! new one.

use kemtls::Identity;
use kemtls_traits::SecretBytes;

use super::{
    Client, Files, Obtained, Plan, Registration, encryption,
    hook::Hooks,
    issuance::Request,
    pending::Pending,
    retry::Backoff,
    session::Session,
    solver::Publisher,
    stored::{self, Stored},
};
use crate::Error;

/// One run for one certificate. The caller holds the lock of its files.
pub(super) struct Job<'a> {
    client: &'a Client<'a>,
    files: &'a Files,
    plan: &'a Plan,
    /// Only a first order has one. A renewal makes no account.
    registration: Option<&'a Registration>,
    publisher: Publisher,
}

/// What became of an earlier run's order.
pub(super) enum Earlier {
    None,
    /// It can give no certificate, so one is still wanted.
    Lost,
    Finished(Obtained),
}

impl<'a> Job<'a> {
    pub(super) fn new(
        client: &'a Client<'a>,
        files: &'a Files,
        plan: &'a Plan,
        registration: Option<&'a Registration>,
    ) -> Result<Self, Error> {
        let binding = registration.and_then(|registration| registration.binding.as_ref());
        let mut secrets = Vec::from_iter(encryption::given(client).ok().flatten());
        secrets.extend(binding.map(|binding| SecretBytes::from(binding.hmac_key().as_bytes())));
        let hooks = Hooks::new(client.hook_timeout, &secrets);
        let publisher = Publisher::new(client, hooks, files.journal())?;
        Ok(Self { client, files, plan, registration, publisher })
    }

    pub(super) fn resume(&self) -> Result<Earlier, Error> {
        let Self { client, files, plan, .. } = *self;
        let Some(mut pending) = Pending::find(files.pending(), plan, client.load)? else {
            return Ok(Earlier::None);
        };
        if let Some(passphrase) = self.key_passphrase()? {
            pending.encrypt_key(&passphrase)?;
        }
        let resumed = Session::open(client, plan, Backoff::new(client)).and_then(|mut session| {
            let key = files.account_key(plan, false, client)?;
            pending.resume(&mut session.account(key, None)?)
        });
        match resumed {
            // That run was killed with nothing left to do but this.
            Ok(identity) if files.holds(&identity, client.load) => {
                stored::remove(&files.pending()).map(|()| Earlier::None)
            }
            Ok(identity) => self.install(&pending, identity).map(Earlier::Finished),
            Err(error) if pending.is_lost_after(&error) => {
                (client.notify)("an earlier run's order cannot be finished", Some(&error));
                Ok(Earlier::Lost)
            }
            Err(error) => Err(self.unfinished(error)),
        }
    }

    /// `replaces` identifies the certificate that the new one succeeds (RFC 9773, section 5).
    pub(super) fn order(&self, replaces: Option<String>) -> Result<Obtained, Error> {
        let Self { client, files, plan, registration, .. } = *self;
        let request = Request::new(plan, client.load)?;
        let key_file = match (&plan.key, self.key_passphrase()?) {
            (None, passphrase) => Some(encryption::encode(&request.key, passphrase.as_deref())?),
            (Some(_), _) => None,
        };
        let solver = self.publisher.start(&plan.solver)?;
        let mut session = Session::open(client, plan, Backoff::new(client))?;
        let replaces = replaces.filter(|_| session.directory.renewal_info.is_some());
        let key = files.account_key(plan, registration.is_some(), client)?;
        request.check_apart_from(&key)?;
        let mut account = session.account(key, registration)?;
        let (url, ready) = request.order(&mut account, &solver, replaces)?;
        drop(solver);

        let pending = Pending::store(files.pending(), plan, url, request, key_file.as_deref())?;
        let installed = pending
            .finish(&mut account, ready)
            .and_then(|identity| self.install(&pending, identity));
        installed.map_err(|error| self.unfinished(error))
    }

    fn key_passphrase(&self) -> Result<Option<SecretBytes>, Error> {
        let (key, account_key) =
            (self.files.key(self.plan), self.files.account_key_path(self.plan));
        match (&self.plan.key, self.registration) {
            (Some(_), _) => Ok(None),
            (None, Some(_)) => encryption::for_order(self.client, &key, &account_key),
            (None, None) => encryption::for_renewal(self.client, &key, &account_key),
        }
    }

    fn install(&self, pending: &Pending, identity: Identity) -> Result<Obtained, Error> {
        let Self { files, plan, .. } = *self;
        // The plan first: if we die between the two, a renewal finishes the job.
        if self.registration.is_some() || !files.plan().exists() {
            plan.save(&files.plan())?;
        }
        files.install(identity.chain(), pending.key_file())?;
        stored::remove(&files.pending())?;
        Ok(Obtained { identity, key: files.key(plan) })
    }

    fn unfinished(&self, error: Error) -> Error {
        match self.files.pending() {
            kept if kept.exists() => Error::Unfinished { cause: error.into(), kept },
            _ => error,
        }
    }
}
