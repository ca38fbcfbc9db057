//! The `kemtls-lab` command, over the built-in algorithms.

fn main() -> std::process::ExitCode {
    kemtls_lab::run(kemtls::ALGORITHMS.clone())
}
