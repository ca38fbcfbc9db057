//! Certifying keys that others made. The only way to it leads through an [`AcceptedCsr`].

use std::time::SystemTime;

use kemtls_pki::{Error, Revocation};
use kemtls_util::time::format_time;
use kemtls_x509::{certificate::Certificate, text};

use super::{Ca, Issued, Terms, records};
use crate::{
    Csr, CsrPolicy, Possession,
    csr::{Statement, refusal},
};

/// A request whose sender was shown to hold the private key, by [`Ca::accept`] or
/// [`Ca::accept_answer`]. That says nothing about its right to the names.
#[derive(Clone, Debug)]
pub struct AcceptedCsr {
    pub(super) csr: Csr,
    pub(super) signer_serial: Option<String>,
}

impl AcceptedCsr {
    /// The request.
    pub fn csr(&self) -> &Csr {
        &self.csr
    }

    /// The serial of its statement's signer, if that is one of this CA's certificates. A service
    /// that has revocations outside the CA's folder must look it up there before it signs.
    pub fn signer_serial(&self) -> Option<&str> {
        self.signer_serial.as_deref()
    }
}

impl Ca {
    /// Checks a request's signature, proof or statement. A statement's signer may be a certificate
    /// of this CA that is not revoked in its folder. A key with a [`Ca::compromise`] is refused.
    pub fn accept(&self, csr: &Csr, policy: &CsrPolicy) -> Result<AcceptedCsr, Error> {
        csr.check_names()?;
        self.check_key(csr)?;
        let now = SystemTime::now();
        if csr.possession() == Possession::Statement {
            let statement = Statement::of(csr)?;
            if let Some(signer) = self.own_signer(&statement)? {
                let chain: Vec<_> = signer.chain.certificates().collect();
                statement.verify(&chain, &self.current().trust_store, now)?;
                if let Some(revocation) = signer.revocation {
                    let time = format_time(revocation.time);
                    return Err(refusal(format_args!(
                        "the signer of its statement was revoked at {time}"
                    )));
                }
                let signer_serial = Some(signer.summary.serial);
                return Ok(AcceptedCsr { csr: csr.clone(), signer_serial });
            }
        }
        csr.verify(policy, now)?;
        Ok(AcceptedCsr { csr: csr.clone(), signer_serial: None })
    }

    /// Certifies a request's key for its names, under this CA's profile. A CA with a folder has
    /// recorded the certificate durably by the time that this returns.
    pub fn sign(&self, request: &AcceptedCsr, terms: &Terms) -> Result<Issued, Error> {
        // The key is checked again, since an accepted request may be kept for any time.
        self.check_key(&request.csr)?;
        let chain = self.certify(request.csr.public_key(), request.csr.names(), terms)?;
        // A revocation of the key blocks it and then searches the records; this does the reverse. So
        // of two runs at once, at least one sees what the other did.
        let certificate = Certificate::parse(chain.leaf())?;
        match self.read_records(|folder| self.revoke_if_blocked(folder, &certificate))? {
            Some(block) => Err(blocked(&block)),
            None => self.issued(chain.leaf()),
        }
    }

    /// A compromised key's old request stays valid, and its thief can answer a challenge.
    pub(super) fn check_key(&self, csr: &Csr) -> Result<(), Error> {
        let key = csr.public_key().key();
        self.read_records(|folder| match records::key_block(folder, key)? {
            Some(block) => Err(blocked(&block)),
            None => records::check_key_blocks(folder, key),
        })
    }

    fn own_signer(&self, statement: &Statement<'_>) -> Result<Option<Issued>, Error> {
        match statement.certificate {
            Some(der) if self.signer_of(&Certificate::parse(der)?).is_some() => {
                self.issued(der).map(Some)
            }
            Some(_) => Ok(None),
            None => self.find(&text::serial(statement.serial)),
        }
    }
}

fn blocked(block: &Revocation) -> Error {
    let time = format_time(block.time);
    refusal(format_args!("its key was revoked as compromised at {time}; make a new one"))
}
