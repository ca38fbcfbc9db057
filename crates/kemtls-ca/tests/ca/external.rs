//! A CA below a company's own.

use std::{fs, path::PathBuf};

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;

use crate::{
    kit::*,
    rotation::{check, is_in_trust_file, issue, lists},
};

/// A root, the CAs below it, and a folder for files.
pub(crate) struct Company {
    pub(crate) cas: Vec<Draft>,
    desk: tempfile::TempDir,
}

fn subordinate(name: &str) -> Draft {
    let mut ca = Draft { years: [2020, 2049], ..Draft::ca(name, "Ed25519") };
    ca.key_usage(KEY_CERT_SIGN | CRL_SIGN);
    ca
}

impl Company {
    pub(crate) fn new(depth: usize) -> Self {
        let cas = (0..=depth).map(|level| subordinate(&format!("level {level}"))).collect();
        Self { cas, desk: tempfile::tempdir().unwrap() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.desk.path().join(name)
    }

    pub(crate) fn request(&self, overwrite: Overwrite) -> Result<PathBuf, Error> {
        let row = ALGORITHMS.signature("Ed25519").unwrap();
        Ca::request_issuer(self.path("ca"), row, &Permitted::default(), None, overwrite)
    }

    pub(crate) fn request_next(&self, overwrite: Overwrite) -> Result<PathBuf, Error> {
        Ca::request_next_issuer(self.path("ca"), &NewIssuer::default(), overwrite, &ALGORITHMS)
    }

    /// Signs the folder's request, and writes the answer with the issuer last.
    pub(crate) fn answer(&self, change: impl FnOnce(&mut Draft)) {
        let request = Csr::load(self.path("ca/issuer.csr")).unwrap();
        let name = request.subject().replace("CN=", "");
        let mut issuer = Draft { spki: request.public_key().spki().into(), ..subordinate(&name) };
        change(&mut issuer);
        let below = self.cas.iter().skip(1).chain([&issuer]);
        let answer: Vec<_> =
            below.zip(&self.cas).flat_map(|(ca, above)| ca.signed_by(above)).collect();
        fs::write(self.path("answer"), answer).unwrap();
        fs::write(self.path("root"), self.cas[0].self_signed()).unwrap();
    }

    pub(crate) fn import(&self) -> Result<Ca, Error> {
        Ca::import(self.path("ca"), self.path("answer"), self.path("root"), None, &ALGORITHMS)
    }

    pub(crate) fn first_ca(&self, change: impl FnOnce(&mut Draft)) -> Result<Ca, Error> {
        self.request(Overwrite::Yes).unwrap();
        self.answer(change);
        self.import()
    }
}

#[test]
fn an_issuer_is_imported_at_every_depth_that_peers_can_validate() {
    for depth in 0..=5 {
        let company = Company::new(depth);
        company.first_ca(|_| ()).unwrap();
        let ca = Ca::open(company.path("ca")).unwrap();
        let leaf = issue(&ca);
        assert_eq!(leaf.certificates().len(), depth + 2);
        check(&ca, &leaf).unwrap();
        assert!(is_in_trust_file(company.path("ca"), ca.issuer()));
    }
    assert_says(Company::new(6).first_ca(|_| ()).unwrap_err(), "more than 6 intermediate CAs");
}

#[test]
fn a_folder_that_waits_for_its_answer_says_so_and_keeps_its_key() {
    let company = Company::new(0);
    let request = Csr::load(company.request(Overwrite::No).unwrap()).unwrap();
    assert_says(Ca::open(company.path("ca")).unwrap_err(), "not certified yet");
    assert_says(company.request(Overwrite::No).unwrap_err(), "already exists");
    assert_eq!(PublicKey::load(company.path("ca/issuer.key")).unwrap(), *request.public_key());
    company.answer(|_| ());
    company.import().unwrap();
    assert_says(company.request(Overwrite::Yes).unwrap_err(), "the folder holds a CA");
}

#[test]
fn an_answer_that_peers_would_refuse_is_refused_with_its_fault_and_changes_nothing() {
    type Fault = fn(&mut Draft);
    let faults: [(Fault, &str); 6] = [
        (|it| _ = it.constraints(false, None), "it lacks CA:TRUE"),
        (|it| _ = it.key_usage(KEY_CERT_SIGN), "it lacks cRLSign"),
        (|it| it.years = [2020, 2021], "to 2021-01-01"),
        (|it| it.spki = it.key.public_key().spki().into(), "does not certify the key in"),
        (|it| _ = it.set("1.2.3", true, vec![5, 0]), "critical extension"),
        (
            |it| _ = it.set("2.5.29.36", false, sequence(&[&[0x80, 1, 0]])),
            "requires a certificate policy",
        ),
    ];
    for (fault, words) in faults {
        let company = Company::new(1);
        assert_says(company.first_ca(fault).unwrap_err(), words);
        assert_says(Ca::open(company.path("ca")).unwrap_err(), "not certified yet");
    }
    let mut company = Company::new(1);
    company.cas[1].constraints(true, Some(0));
    assert_says(company.first_ca(|_| ()).unwrap_err(), "path length");
    fs::write(company.path("root"), subordinate("stranger").self_signed()).unwrap();
    assert_says(company.import().unwrap_err(), "\"CN=level 0\" is missing");
}

#[test]
fn a_second_answer_rotates_the_ca_but_only_under_the_same_root() {
    let mut company = Company::new(1);
    let first = company.first_ca(|_| ()).unwrap();
    let old = issue(&first);
    company.request_next(Overwrite::No).unwrap();
    assert_says(company.request_next(Overwrite::No).unwrap_err(), "next.key: already exists");
    assert_eq!(Ca::open(company.path("ca")).unwrap().issuer(), first.issuer());

    let root = std::mem::replace(&mut company.cas[0], subordinate("level 0"));
    company.answer(|_| ());
    assert_says(company.import().unwrap_err(), "below another root");
    company.cas[0] = root;
    company.answer(|_| ());
    let ca = company.import().unwrap();
    assert!(ca.issuer() != first.issuer() && !company.path("ca/next.key").exists());
    check(&ca, &old).and(check(&ca, &issue(&ca))).unwrap();

    // A renewed certificate for the same key needs no second list.
    company.answer(|it| it.serial = vec![2]);
    assert_eq!(lists(&company.import().unwrap()).len(), 2);
}

#[test]
fn a_key_from_elsewhere_makes_a_new_folder_and_may_be_the_roots_own() {
    let company = Company::new(0);
    let [folder, root, key] = ["ca", "root", "key"].map(|name| company.path(name));
    fs::write(&root, company.cas[0].self_signed()).unwrap();
    fs::write(&key, &*company.cas[0].key.to_pem()).unwrap();
    let import = || Ca::import(&folder, &root, &root, Some(&key), &ALGORITHMS);
    fs::create_dir(&folder).and(fs::write(folder.join("root.pem"), "another's")).unwrap();
    assert_says(import().unwrap_err(), "root.pem: the import would replace this file");
    fs::remove_dir_all(&folder).unwrap();
    let ca = import().unwrap();
    assert_eq!(check(&ca, &issue(&ca)).unwrap().ids().len(), 1);
}

#[test]
fn issuing_obeys_the_names_and_usages_of_every_ca_above() {
    let mut company = Company::new(1);
    company.cas[0].exclude(&dns("secret.example.com"));
    company.cas[1].permit(&dns("example.com")).purposes(&[SERVER_AUTH]);
    let ca = company.first_ca(|_| ()).unwrap();
    check(&ca, &issue(&ca)).unwrap();
    let request = |name| Request::new(&[name], algorithm("X25519"));
    assert_says(ca.issue(&request("example.org")).unwrap_err(), "\"CN=level 1\" do not permit");
    for name in ["a.secret.example.com", "*.example.com"] {
        assert_says(ca.issue(&request(name)).unwrap_err(), "not secret.example.com");
    }
    assert_says(ca.issue(&request(HOST).usage(Usage::Both)).unwrap_err(), "leaves out clients");
    assert_eq!(ca.list().unwrap().len(), 1);
}
