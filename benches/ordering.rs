//! `cargo bench --bench ordering`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("ordering"))
}
