//! Runs the archive's tests that need OpenSSL and s2n-tls.

use anyhow::Result;

use crate::{install, tools};

pub(crate) fn run() -> Result<()> {
    let openssl = install::openssl()?;
    let s2n = tools::built(&mut tools::cargo("peers/interop/s2n", "build"))?;
    let mut tests = tools::cargo(".", "test");
    tests.args(["--workspace", "--test=archive", "--", "--ignored"]);
    tools::test(tests.env("KEMTLS_TEST_OPENSSL", openssl).env("KEMTLS_TEST_S2N", s2n))
}
