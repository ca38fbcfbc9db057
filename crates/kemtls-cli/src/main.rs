//! The `kemtls` command.

fn main() -> std::process::ExitCode {
    kemtls_cli::run()
}
