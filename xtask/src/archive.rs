//! Runs the archive's tests that need OpenSSL and s2n-tls.

use anyhow::{Result, ensure};

use crate::{interop, tools};

pub(crate) fn run() -> Result<()> {
    let openssl = interop::openssl()?;
    let s2n = tools::built(&mut tools::cargo("peers/interop/s2n", "build"))?;
    let status = tools::cargo(".", "test")
        .args(["--workspace", "--test=archive", "--", "--ignored"])
        .env("KEMTLS_TEST_OPENSSL", openssl)
        .env("KEMTLS_TEST_S2N", s2n)
        .status()?;
    ensure!(status.success(), "the archive's tests against other stacks failed");
    Ok(())
}
