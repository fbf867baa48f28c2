//! `data_dir` on a disk that is full from the start.

use crate::support::*;

#[tokio::test]
async fn what_a_full_disk_refused_is_written_once_there_is_room() {
    let upstream = serve(site("")).await;
    // Out of blocks, and out of inodes.
    for options in ["size=2m", "size=2m,nr_inodes=16"] {
        let disk = Disk::mount(options);
        let fill = if options.contains("inodes") { "touch $(seq 99)" } else { "cat /dev/zero >1" };
        assert_ne!(disk.0.run("sh", &["-c", &format!("cd disk && {fill}")]).code, 0);
        let rule = "rule = [{ name = 'a', paths = ['/a'], action = 'challenge' }]";
        let config = format!("data_dir = {:?}\n{rule}", disk.0.path("disk/data"));
        let gate = Sidecar::before(upstream, &config);
        let earned = page_load("/a").via(gate.address).await.answer().via(gate.address).await;
        gate.logs("cannot write secret").await;
        gate.logs("waits in memory").await;
        disk.0.run("sh", &["-c", "rm disk/[0-9]*"]);
        gate.logs("secret was missing").await;

        let gate = Sidecar::serve(gate.stop());
        assert!(disk.0.path("disk/data/shield").exists());
        assert_has(&gate.folder.crawlgate(&["report", "--json"]).out, &["\"challenge\":1"]);
        let visit = page_load("/a").with("cookie", earned.cookie());
        assert_eq!(visit.via(gate.address).await.status, 200);
    }
}
