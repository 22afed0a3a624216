//! `cargo bench --bench sendrecv`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("sendrecv"))
}
