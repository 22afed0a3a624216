//! `cargo bench --bench all_gather`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("all_gather"))
}
