//! The real HIP runtime, hipRTC and NVRTC, which need no GPU for this. `.ci/run` installs them.

use crate::support::{Site, needs};

fn directory(variable: &str) -> Option<String> {
    let directory = std::env::var(variable).ok();
    needs(&format!("{variable} to name a directory of libraries"), directory.is_some());
    directory
}

#[test]
fn hip_has_every_symbol_and_compiles_every_kernel() {
    let Some(hip) = directory("HIPLAB_TEST_HIP") else { return };
    let site = Site::new();
    let ran = site
        .run(&format!("hiplab doctor --backend amd --lib-dir {hip} --compile-for gfx90a,gfx942,gfx1100"))
        .assert_exit_code(0);
    assert_eq!(ran.out.matches("the kernels compile for gfx").count(), 3);
    // That call came with HIP 7.1.
    ran.assert_output_contains("every required symbol resolves; it lacks hipMemcpyBatchAsync, whose");
    site.run(&format!("HIP_VISIBLE_DEVICES=-1 hiplab run --lib-dir {hip}"))
        .assert_exit_code(2)
        .assert_output_contains("finds no device");
    site.run(&format!("hiplab doctor --backend amd --lib-dir {hip} --compile-for gfx1")).assert_exit_code(2);
}

#[test]
fn nvrtc_compiles_every_kernel() {
    let Some(nvrtc) = directory("HIPLAB_TEST_NVRTC") else { return };
    Site::new()
        .run(&format!("hiplab doctor --lib-dir {nvrtc} --compile-for sm_90"))
        .assert_exit_code(0)
        .assert_output_contains("the kernels compile for sm_90");
}
