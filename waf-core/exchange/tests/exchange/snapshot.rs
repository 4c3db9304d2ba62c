use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use weir_engine::learning::Lesson;
use weir_exchange::{Area, Folders, Placement, Publisher, Reader, SiteId};

use crate::TMPFS;

fn area() -> Area {
    Area::create(TMPFS.as_ref(), None).unwrap()
}

fn sides(area: &Area, site: &str) -> (Publisher, Reader) {
    let folders = Folders { huge: Err("not in this test".to_owned()), ..area.folders() };
    let site = SiteId::of(site.as_bytes());
    (Publisher::new(folders.clone(), site), Reader::new(&folders.shared, site))
}

fn publish(publisher: &mut Publisher, byte: u8, length: usize) -> Placement {
    let lesson = Lesson { matcher: [byte; 32], table: &vec![byte; length], order: &[byte; 3] };
    publisher.publish(lesson).unwrap()
}

/// The arguments with which the lesson was published.
fn read(reader: &mut Reader) -> Option<(u8, usize)> {
    let mut copy = None;
    let whole =
        reader.lesson(&mut |it| copy = Some((it.matcher, it.table.to_vec(), it.order.to_vec())));
    let (matcher, table, order) = copy.filter(|_| whole)?;
    let byte = matcher[0];
    assert!(matcher == [byte; 32] && order == [byte; 3] && table == vec![byte; table.len()]);
    Some((byte, table.len()))
}

fn refresh_and_read(reader: &mut Reader) -> Option<(u8, usize)> {
    reader.refresh();
    read(reader)
}

#[test]
fn a_reader_gets_its_own_sites_newest_lesson() {
    let area = area();
    let ((mut publisher, mut reader), (_, mut stranger)) = (sides(&area, "a"), sides(&area, "b"));
    assert_eq!(refresh_and_read(&mut reader), None);
    let placement = publish(&mut publisher, 1, 0);
    assert_eq!(placement.why_no_huge_pages.unwrap(), "not in this test");
    assert_eq!(refresh_and_read(&mut reader), Some((1, 0)));
    publish(&mut publisher, 2, 5000);
    assert_eq!(read(&mut reader), Some((2, 5000)));
    assert_eq!(refresh_and_read(&mut stranger), None);

    publish(&mut publisher, 3, 3 << 20);
    assert_eq!(refresh_and_read(&mut reader), Some((3, 3 << 20)));
}

#[test]
fn a_reader_that_is_overtaken_finds_out() {
    let area = area();
    let (mut publisher, mut reader) = sides(&area, "a");
    publish(&mut publisher, 1, 100);
    reader.refresh();
    // The second write is to the buffer being read, and restores its very bytes.
    let mut overtake = |_: Lesson<'_>| drop([2, 1].map(|byte| publish(&mut publisher, byte, 100)));
    assert!(!reader.lesson(&mut overtake));
    publish(&mut publisher, 3, 100);
    publish(&mut publisher, 4, 100);
    assert_eq!(read(&mut reader), Some((4, 100)));
}

#[test]
fn no_torn_lesson_is_taken_for_whole() {
    let area = area();
    let (mut publisher, mut reader) = sides(&area, "a");
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for byte in 0..=255 {
                publish(&mut publisher, byte, 500 * usize::from(byte));
            }
        });
        while !writer.is_finished() {
            if let Some((byte, length)) = refresh_and_read(&mut reader) {
                assert_eq!(length, 500 * usize::from(byte));
            }
        }
    });
    assert_eq!(refresh_and_read(&mut reader), Some((255, 500 * 255)));
}

#[test]
fn deleted_files_are_made_and_found_again() {
    let mut area = area();
    let folder = area.folders().shared;
    let (mut publisher, mut reader) = sides(&area, "a");
    publish(&mut publisher, 0, 10);
    let files = || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    for (byte, ending) in [(1, "_state"), (2, "_data_0"), (3, "_data_1"), (4, "")] {
        reader.refresh();
        let doomed = files().filter(|file| file.to_str().unwrap().ends_with(ending));
        assert!(doomed.map(|file| fs::remove_file(file).unwrap()).count() > 0);
        publish(&mut publisher, byte, 10);
        assert_eq!(refresh_and_read(&mut reader), Some((byte, 10)));
        assert_eq!(files().count(), 4);
    }

    fs::remove_dir_all(&folder).unwrap();
    assert_eq!(refresh_and_read(&mut reader), None);
    area.mend();
    publish(&mut publisher, 5, 10);
    assert_eq!(refresh_and_read(&mut reader), Some((5, 10)));
}

#[test]
fn a_publisher_takes_over_from_one_that_did_not_clean_up() {
    let area = area();
    let ((mut first, mut reader), (mut second, _)) = (sides(&area, "a"), sides(&area, "a"));
    publish(&mut first, 1, 10);
    assert_eq!(refresh_and_read(&mut reader), Some((1, 10)));
    publish(&mut second, 2, 10);
    assert_eq!(refresh_and_read(&mut reader), Some((2, 10)));
    assert_eq!(fs::read_dir(area.folders().shared).unwrap().count(), 4);
}

#[test]
fn a_folder_that_others_can_enter_is_not_used() {
    let area = area();
    let (mut publisher, mut reader) = sides(&area, "a");
    publish(&mut publisher, 1, 10);
    fs::set_permissions(area.folders().shared, Permissions::from_mode(0o777)).unwrap();
    assert_eq!(refresh_and_read(&mut reader), None);
    let lesson = Lesson { matcher: [0; 32], table: &[], order: &[] };
    assert!(sides(&area, "b").0.publish(lesson).is_err());
}

#[test]
fn a_readers_buffers_are_kept_from_core_dumps() {
    let area = area();
    let (mut publisher, mut reader) = sides(&area, "a");
    for byte in [1, 2] {
        publish(&mut publisher, byte, 10);
        assert!(refresh_and_read(&mut reader).is_some());
    }
    let smaps = fs::read_to_string("/proc/self/smaps").unwrap();
    let folder = area.folders().shared.display().to_string();
    let (mut lines, mut flags) = (smaps.lines(), Vec::new());
    while lines.any(|line| line.contains(" r--s ") && line.contains(&folder)) {
        flags.push(lines.find(|line| line.starts_with("VmFlags:")).unwrap());
    }
    assert!(flags.len() == 2 && flags.iter().all(|flags| flags.contains(" dd")), "{flags:?}");
}
