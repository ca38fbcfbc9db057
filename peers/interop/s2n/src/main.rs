//! One connection of s2n-tls, over the socket that is its standard input. It prints what was
//! agreed, sends the peer's first line back, and waits for the socket to close.
//!
//! `s2n-peer client|server POLICY NAME` reads root.pem, or server.pem and server.key.

use std::{
    error::Error,
    ffi::{c_int, c_void},
    fs, io,
    task::Poll,
};

use s2n_tls::{
    config::Config,
    connection::Connection,
    enums::{Blinding, Mode},
    security::Policy,
};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [role, policy, name] = arguments.as_slice() else {
        return Err("usage: s2n-peer client|server POLICY NAME".into());
    };
    let mut config = Config::builder();
    config.with_system_certs(false)?.set_security_policy(&Policy::from_version(policy)?)?;
    let mut tls = Connection::new(if role == "client" { Mode::Client } else { Mode::Server });
    if role == "client" {
        config.trust_pem(&fs::read("root.pem")?)?;
        tls.set_server_name(name)?;
    } else {
        config.load_pem(&fs::read("server.pem")?, &fs::read("server.key")?)?;
    }
    // Otherwise it sleeps for up to 30 seconds before it reports an error.
    tls.set_config(config.build()?)?.set_blinding(Blinding::SelfService)?;
    tls.set_receive_callback(Some(receive))?.set_send_callback(Some(send))?;

    done(tls.poll_negotiate())?;
    let group = tls.kem_group_name().unwrap_or("none");
    println!("agreed {:?} {} {group}", tls.actual_protocol_version()?, tls.cipher_suite()?);
    let mut line = [0; 1024];
    let len = done(tls.poll_recv(&mut line))?;
    done(tls.poll_send(&line[..len]))?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

fn done<T>(poll: Poll<Result<T, s2n_tls::error::Error>>) -> Result<T, Box<dyn Error>> {
    match poll {
        Poll::Ready(result) => Ok(result?),
        Poll::Pending => Err("the socket is not a blocking one".into()),
    }
}

unsafe extern "C" fn receive(_: *mut c_void, buffer: *mut u8, len: u32) -> c_int {
    // SAFETY: s2n-tls gives room for `len` bytes.
    unsafe { libc::read(libc::STDIN_FILENO, buffer.cast(), len as usize) as c_int }
}

unsafe extern "C" fn send(_: *mut c_void, bytes: *const u8, len: u32) -> c_int {
    // SAFETY: s2n-tls gives `len` bytes.
    unsafe { libc::write(libc::STDIN_FILENO, bytes.cast(), len as usize) as c_int }
}
