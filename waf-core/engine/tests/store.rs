//! The persistent store, through real files and real processes.

#![allow(unsafe_code)]

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::time::{Duration, Instant};

use weir_engine::Pairs;
use weir_engine::store::{Record, Store};
use weir_seclang::Variable;

const CLIENT: Record<'_> = Record { collection: Variable::Ip, app: b"shop", key: b"client" };

fn get(store: &Store, record: Record<'_>, name: &str) -> Option<String> {
    let mut value = Vec::new();
    store.get(record, name.as_bytes(), &mut value).then(|| String::from_utf8(value).unwrap())
}

fn all(store: &Store) -> Vec<String> {
    let mut pairs = Pairs::default();
    store.all(CLIENT, &mut pairs);
    pairs
        .iter()
        .map(|(name, value)| format!("{}={}", name.escape_ascii(), value.escape_ascii()))
        .collect()
}

#[test]
fn variables_ignore_case_and_belong_to_one_record() {
    let store = Store::anonymous().unwrap();
    store.set(CLIENT, b"Score", b"1");
    store.set(CLIENT, b"empty", b"");
    store.set(Record { key: b"CLIENT", ..CLIENT }, b"SCORE", b"22");
    assert_eq!(all(&store), ["empty=", "Score=22"]);
    for other in [
        Record { collection: Variable::Session, ..CLIENT },
        Record { app: b"blog", ..CLIENT },
        Record { app: b"shopc", key: b"lient", ..CLIENT },
    ] {
        assert_eq!(get(&store, other, "score"), None);
    }
    store.remove(CLIENT, b"score");
    assert_eq!(all(&store), ["empty="]);
}

#[test]
fn adding_reads_the_old_value_as_stoi_does() {
    let store = Store::anonymous().unwrap();
    for (old, new) in
        [(" -7 apples", "-2"), ("none", "5"), ("2147483648", "5"), ("2147483647", "-2147483644")]
    {
        store.set(CLIENT, b"n", old.as_bytes());
        store.add(CLIENT, b"n", 5);
        assert_eq!(get(&store, CLIENT, "n").unwrap(), new, "{old}");
    }
}

#[test]
fn an_expiry_may_precede_the_value_and_outlasts_a_write() {
    let store = Store::anonymous().unwrap();
    store.set(CLIENT, b"stays", b"1");
    store.expire(CLIENT, b"ban", 2);
    assert_eq!(all(&store), ["stays=1"]);
    store.set(CLIENT, b"ban", b"1");
    assert_eq!(all(&store), ["stays=1", "ban=1"]);
    let deadline = Instant::now() + Duration::from_secs(30);
    while get(&store, CLIENT, "ban").is_some() {
        assert!(Instant::now() < deadline, "the variable did not expire");
        std::thread::sleep(Duration::from_millis(20));
    }
    store.add(CLIENT, b"ban", 3);
    assert_eq!(all(&store), ["stays=1", "ban=3"]);
}

#[test]
fn an_idle_record_goes_unless_a_variable_is_to_last_longer() {
    let store = Store::anonymous().unwrap().with_timeout(0);
    store.set(CLIENT, b"ban", b"1");
    assert_eq!(get(&store, CLIENT, "ban"), None);
    store.expire(CLIENT, b"ban", 86_400);
    store.set(CLIENT, b"ban", b"1");
    assert_eq!(get(&store, CLIENT, "ban").unwrap(), "1");
}

#[test]
fn long_names_stay_distinct_and_long_values_keep_their_start() {
    let store = Store::anonymous().unwrap();
    let [first, second] = ["a", "b"].map(|end| "n".repeat(100_000) + end);
    store.set(CLIENT, first.as_bytes(), &[b'v'; 100_000]);
    store.set(CLIENT, second.as_bytes(), b"2");
    assert_eq!(get(&store, CLIENT, &first.to_uppercase()).unwrap(), "v".repeat(4096));
    assert_eq!(get(&store, CLIENT, &second).unwrap(), "2");
}

#[test]
fn a_full_record_loses_its_oldest_variables() {
    let store = Store::anonymous().unwrap();
    for number in 0..100 {
        store.set(CLIENT, number.to_string().as_bytes(), &[b'v'; 1000]);
        store.add(CLIENT, b"count", 1);
    }
    assert_eq!(get(&store, CLIENT, "count").unwrap(), "100");
    assert!(get(&store, CLIENT, "99").is_some());
    assert_eq!(get(&store, CLIENT, "0"), None);
}

#[test]
fn a_flood_of_keys_spares_a_record_in_use() {
    let store = Store::anonymous().unwrap();
    let keys: Vec<String> = (0..20_000).map(|number| number.to_string()).collect();
    let record = |number: usize| Record { key: keys[number].as_bytes(), ..CLIENT };
    for number in 0..keys.len() {
        store.set(record(number), b"filler", &[b'v'; 4000]);
        store.add(CLIENT, b"count", 1);
    }
    assert_eq!(get(&store, CLIENT, "count").unwrap(), "20000");
    assert_eq!(get(&store, record(0), "filler"), None);
    assert!(get(&store, record(keys.len() - 1), "filler").is_some());
}

#[test]
fn processes_add_atomically() {
    let directory = tempfile::tempdir().unwrap();
    for store in [Store::anonymous(), Store::open(&directory.path().join("store"))] {
        let store = store.unwrap();
        // SAFETY: a child uses only the store and glibc's allocator, which survives a fork.
        let children = [(); 4].map(|()| unsafe {
            let child = libc::fork();
            if child == 0 {
                (0..5000).for_each(|_| store.add(CLIENT, b"hits", 1));
                libc::_exit(0);
            }
            child
        });
        for child in children {
            assert!(child > 0);
            // SAFETY: the status may be null.
            assert_eq!(unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) }, child);
        }
        assert_eq!(get(&store, CLIENT, "hits").unwrap(), "20000");
    }
}

#[test]
fn a_file_is_private_reserved_and_survives_reloads_and_restarts() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let old = Store::open(&path).unwrap();
    let metadata = fs::metadata(&path).unwrap();
    assert_eq!(metadata.mode() & 0o777, 0o600);
    assert!(metadata.blocks() * 512 >= metadata.len());

    let new = Store::open(&path).unwrap();
    old.add(CLIENT, b"hits", 1);
    new.add(CLIENT, b"hits", 1);
    drop((old, new));
    assert_eq!(all(&Store::open(&path).unwrap()), ["hits=2"]);
}

#[test]
fn a_damaged_file_gives_an_empty_store_that_works() {
    let damages: [fn(&fs::File) -> std::io::Result<()>; 4] = [
        |file| file.set_len(100),
        |file| file.write_all_at(b"another format", 0),
        |file| file.set_permissions(fs::Permissions::from_mode(0o644)),
        |file| file.write_all_at(&vec![0xa5; file.metadata()?.len() as usize - 16], 16),
    ];
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    for damage in damages {
        Store::open(&path).unwrap().set(CLIENT, b"old", b"1");
        damage(&fs::File::options().write(true).open(&path).unwrap()).unwrap();
        let store = Store::open(&path).unwrap();
        store.set(CLIENT, b"new", b"1");
        assert_eq!(all(&store), ["new=1"]);
    }
}

#[test]
fn a_path_that_cannot_be_a_store_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("missing/store");
    assert!(Store::open(&path).unwrap_err().to_string().contains("missing/store"));
}
