use std::fs;
use std::os::unix::fs::MetadataExt;

use weir_exchange::Area;

use crate::TMPFS;

#[test]
fn an_area_removes_itself_and_the_abandoned_but_not_the_living() {
    let parent = tempfile::tempdir_in(TMPFS).unwrap();
    let abandoned = parent.path().join("weir-snapshots-0123");
    fs::create_dir(&abandoned).unwrap();
    fs::write(abandoned.join("lesson"), "cookie").unwrap();

    let areas = [(); 2].map(|()| Area::create(parent.path(), None).unwrap());
    assert!(!abandoned.exists());
    for area in &areas {
        assert_eq!(fs::metadata(area.folders().shared).unwrap().mode() & 0o777, 0o700);
    }
    drop(areas);
    assert_eq!(fs::read_dir(&parent).unwrap().count(), 0);
}

#[test]
fn an_area_must_be_in_memory() {
    let error = Area::create("/proc".as_ref(), None).err().unwrap();
    assert!(error.to_string().contains("not a tmpfs"), "{error}");
}
