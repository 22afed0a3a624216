//! `cargo bench --bench memory`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("memory"))
}
