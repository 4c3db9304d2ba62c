//! What `make deb` and `make install` make of the built programs, away from the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use weir_e2e::Protocol::Http1;
use weir_e2e::{Launch, Origin, built};

use crate::RULES;

fn script(name: &str) -> Command {
    Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../mgmt-api/package").join(name))
}

/// Returns all that it printed.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}: {text}");
    text
}

/// Has the program under `prefix` protect a site, with the module that lies there.
fn protects(prefix: &Path) {
    let origin = Origin::plain();
    let weir = Launch::installed(&prefix.join("bin/weir"), &origin.url).rules(RULES).managed();
    let weir = weir.start();
    assert_eq!(["/", "/?a=attack"].map(|uri| weir.curl(Http1, uri, &[]).status()), [200, 403]);
    assert_eq!(weir.api().get("/status").ok()["is_served"], true);
    let (mapped, module) = (weir.master().file("maps"), prefix.join("lib/weir/libweir_nginx.so"));
    assert!(mapped.contains(module.to_str().unwrap()), "{mapped}");
}

#[test]
fn the_package_installs_protects_a_site_and_is_purged() {
    let folder = tempfile::tempdir().unwrap();
    succeed(script("deb.sh").arg(built("")).arg(folder.path()));
    let package = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let needs = succeed(Command::new("dpkg-deb").arg("--field").arg(&package).arg("Depends"));
    for name in ["libmodsecurity3", "libhyperscan5", "nginx-abi-", "modsecurity-crs"] {
        assert!(needs.contains(name), "{needs}");
    }

    // The package's scripts run outside this root, and are told to act inside it.
    let root = folder.path().join("root");
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    let dpkg = || {
        let mut dpkg = Command::new("fakeroot");
        dpkg.args(["dpkg", "--force-depends", "--force-script-chrootless", "--force-bad-path"]);
        dpkg.arg(format!("--log={}/dpkg.log", folder.path().display()));
        dpkg.arg(format!("--root={}", root.display()));
        dpkg
    };
    succeed(dpkg().arg("--install").arg(&package));
    let enabled = root.join("etc/systemd/system/multi-user.target.wants/weir.service");
    assert!(enabled.is_symlink());
    assert!(fs::read_to_string(root.join("etc/passwd")).unwrap().contains("weir:x:"));
    protects(&root.join("usr"));

    fs::create_dir(root.join("var/lib/weir")).unwrap();
    succeed(dpkg().args(["--remove", "weir"]));
    assert!(!root.join("usr/bin/weir").exists() && root.join("var/lib/weir").exists());
    succeed(dpkg().args(["--purge", "weir"]));
    assert!(!enabled.is_symlink() && !root.join("var/lib/weir").exists());
}

#[test]
fn an_installation_protects_a_site_and_leaves_only_edited_settings() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path();
    let make = |target: &str| {
        let mut install = script("install.sh");
        succeed(install.arg(target).arg(built("")).env("PREFIX", prefix).env_remove("DESTDIR"))
    };
    make("install");
    protects(prefix);
    let unit = prefix.join("lib/systemd/system/weir.service");
    let remarks = succeed(Command::new("systemd-analyze").arg("verify").arg(unit));
    assert!(!remarks.contains("weir"), "{remarks}");

    let (settings, edited) = (prefix.join("etc/default/weir"), "WEIR_OPTIONS=--trust-rules\n");
    fs::write(&settings, edited).unwrap();
    make("install");
    make("uninstall");
    let left = succeed(Command::new("find").arg(prefix).args(["-type", "f"]));
    assert_eq!(Path::new(left.trim()), settings);
    assert_eq!(fs::read_to_string(settings).unwrap(), edited);
}
