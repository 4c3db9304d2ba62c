//! The snapshot on huge pages. The pool is the whole machine's, so this is one test in a program
//! of its own, and no other runs beside it.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::process::Signal;
use weir_e2e::{LOAD_RULES, Launch, Load, Origin, Status, Weir, skip, wait_for};

const POOL: &str = "/sys/kernel/mm/hugepages/hugepages-2048kB";
const PAGE: u64 = 2 << 20;
const PAGES_NEEDED: u64 = 8;

fn pool(name: &str) -> Option<u64> {
    fs::read_to_string(Path::new(POOL).join(name)).ok()?.trim().parse().ok()
}

fn free_pages() -> Option<u64> {
    Some(pool("free_hugepages")? - pool("resv_hugepages")?)
}

/// The pool, raised if need be. A shell restores it once its input is closed, so that this happens
/// even if the test is killed.
struct RaisedPool(Option<Child>);

impl RaisedPool {
    fn new() -> Option<Self> {
        let (size, missing) = (pool("nr_hugepages")?, PAGES_NEEDED.saturating_sub(free_pages()?));
        if missing == 0 {
            return Some(Self(None));
        }
        let setting = Path::new(POOL).join("nr_hugepages");
        File::options().write(true).open(&setting).ok()?;
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"read -r _; echo "$0" > "$1""#, &size.to_string()]).arg(&setting);
        let raised = Self(Some(shell.stdin(Stdio::piped()).process_group(0).spawn().ok()?));
        fs::write(setting, (size + missing).to_string()).ok()?;
        (free_pages()? >= PAGES_NEEDED).then_some(raised)
    }
}

impl Drop for RaisedPool {
    fn drop(&mut self) {
        // Waiting closes its input.
        self.0.iter_mut().for_each(|shell| _ = shell.wait());
    }
}

/// Runs its further arguments with hugetlbfs on `folder`, in a mount namespace of their own.
fn with_mount(folder: &Path) -> Command {
    let script = r#"mount -t hugetlbfs -o pagesize=2M none "$0" && exec "$@""#;
    let mut unshare = Command::new("unshare");
    unshare.args(["--mount", "sh", "-c", script]).arg(folder);
    unshare
}

/// Holds huge pages until it is dropped.
struct Hog {
    file: File,
    pages: u64,
}

impl Hog {
    fn new() -> Self {
        let flags = MemfdFlags::HUGETLB | MemfdFlags::HUGE_2MB | MemfdFlags::CLOEXEC;
        Self { file: memfd_create("hog", flags).unwrap().into(), pages: 0 }
    }

    fn take_all(&mut self) {
        while free_pages() > Some(0)
            && fallocate(&self.file, FallocateFlags::empty(), self.pages * PAGE, PAGE).is_ok()
        {
            self.pages += 1;
        }
    }
}

fn is_huge(status: &Status) -> bool {
    status.site()["snapshot"]["huge_pages"] == true
}

/// Waits for hits, and checks the size of the pages that they come from in every worker.
fn assert_workers_use(weir: &Weir, page_size: &str) {
    weir.await_hits();
    let workers = weir.master().children();
    assert_eq!(workers.len(), 2);
    for buffer in workers.iter().flat_map(|worker| worker.snapshot_buffers()) {
        assert_eq!(buffer.field("KernelPageSize"), page_size, "{buffer:?}");
        assert!(buffer.field("VmFlags").contains("dd"), "{buffer:?}");
    }
}

#[test]
fn the_snapshot_is_on_huge_pages_whenever_there_are_any() {
    let mount = tempfile::tempdir().unwrap();
    fs::set_permissions(&mount, Permissions::from_mode(0o755)).unwrap();
    if !with_mount(mount.path()).arg("true").output().is_ok_and(|it| it.status.success()) {
        return skip("the snapshot on huge pages", "the right to mount hugetlbfs");
    }
    let setting = pool("nr_hugepages");
    let Some(raised) = RaisedPool::new() else {
        return skip("the snapshot on huge pages", "free huge pages, or the right to reserve them");
    };
    let free_before = free_pages();

    let launch = Launch::through(with_mount(mount.path()), &Origin::forgetful().url);
    let weir = launch.rules(LOAD_RULES).workers(2).learning().start();
    let load = Load::on(&weir);
    assert_workers_use(&weir, "2048 kB");
    let status = weir.status().unwrap();
    assert!(is_huge(&status) && status.site()["snapshot"]["locked"] == true);
    assert!(free_pages() < free_before);

    // The pages that it has are its own.
    let mut hog = Hog::new();
    hog.take_all();
    assert_workers_use(&weir, "2048 kB");

    // Without its learner and its files it loses them, unless it wins the race to take them again.
    let status = wait_for("ordinary memory", || {
        weir.learner().end_with(Signal::KILL);
        weir.delete_snapshot();
        let last = weir.status().unwrap().0["process"].clone();
        let status = wait_for("a new learner", || {
            hog.take_all();
            weir.status().filter(|it| it.0["process"] != last && it.site()["snapshot"].is_object())
        });
        (!is_huge(&status)).then_some(status)
    });
    let reason = status.site()["snapshot"]["why_no_huge_pages"].as_str().unwrap();
    assert!(reason.contains("huge pages are free"), "{reason}");
    assert_workers_use(&weir, "4 kB");

    drop(hog);
    weir.next_window("huge pages again", is_huge);
    assert_workers_use(&weir, "2048 kB");
    assert_eq!(load.finish(), 0);

    drop(weir);
    wait_for("the pages to be given back", || (free_pages() == free_before).then_some(()));
    drop(raised);
    assert_eq!(pool("nr_hugepages"), setting);
}
