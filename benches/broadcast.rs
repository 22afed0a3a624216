//! `cargo bench --bench broadcast`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("broadcast"))
}
