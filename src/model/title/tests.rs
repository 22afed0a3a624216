use super::*;

fn on(backend: BackendKind) -> Titles {
    Titles::new(&Hardware { backend, ..Hardware::unknown() })
}

#[test]
fn series_have_plain_titles() {
    let titles = [
        (
            "stream_memcpy/dir=h2d/memory=pinned/call=async/stream=non_blocking/threads=1/clock=host",
            "Uploads from pinned memory, one thread",
        ),
        (
            "peer_copy/pattern=pair/engine=kernel/src=0/dst=3/drive=pull/peer=on/clock=device",
            "Peer copies from GPU 0 to GPU 3, by a kernel, pulled, device clock",
        ),
        ("peer_copy/pattern=self/engine=api/src=2/dst=2/peer=off/clock=host", "Copies within GPU 2"),
        (
            "all_reduce/transport=ccl/mode=distinct/devices=0-7/ranks=8/dtype=bf16/op=avg/place=in/clock=host",
            "All-reduce by RCCL on 8 GPUs, bf16, average, in place",
        ),
        (
            "gather/transport=ccl/nodes=4/mode=distinct/devices=0-7/ranks=32/dtype=f32/root=0/clock=host",
            "Gather by RCCL with 32 ranks on 8 GPUs, 4 nodes",
        ),
        ("overlap/op=kernel/beside=upload/clock=host", "A kernel beside an upload"),
        ("nccl-tests/collective=all_gather/ranks=4/dtype=float/place=out", "All-gather with 4 ranks"),
        (
            "nvbandwidth/test=host_to_device_memcpy_ce/row=0/column=3",
            "Host to device copies by a copy engine, GPU 3",
        ),
        (
            "window/transport=ccl/op=alloc_free/devices=0/clock=host",
            "Allocating and freeing a window's memory by RCCL on GPU 0",
        ),
        ("all_reduce/devices=0-7", "All-reduce on 8 GPUs"),
        ("device/h2d", "Uploads, device clock"),
        ("chunked_copy/chunks=4/clock=host", "Chunked copy, chunks=4"),
        ("BM_memcpy/8", "BM_memcpy, 8"),
    ];
    for (id, title) in titles {
        assert_eq!(on(BackendKind::Amd).series(id), title);
    }
}

#[test]
fn the_host_backend_has_no_gpu() {
    assert_eq!(
        on(BackendKind::Host).series("peer_copy/src=0/dst=1"),
        "Peer copies from device 0 to device 1"
    );
}

#[test]
fn several_series_are_named_by_what_they_share() {
    let titles = on(BackendKind::Nvidia);
    let copies = ["h2d", "d2h"].map(|way| format!("stream_memcpy/dir={way}/call=async/threads=4"));
    let copies = copies.each_ref().map(String::as_str);
    assert_eq!(titles.shared(&copies, &[], &[]), "Uploads and downloads, 4 threads");
    assert_eq!(titles.shared(&copies, &["call=async"], &["threads"]), "Uploads and downloads, asynchronous");

    let collectives = ["all_reduce", "gather", "reduce", "scatter"].map(|it| format!("{it}/transport=ccl"));
    let collectives = collectives.each_ref().map(String::as_str);
    assert_eq!(titles.shared(&collectives[..3], &[], &[]), "All-reduce, gather and reduce by NCCL");
    assert_eq!(titles.shared(&collectives, &[], &[]), "4 collectives by NCCL");
}
