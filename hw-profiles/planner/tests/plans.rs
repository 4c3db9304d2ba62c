//! Plans for described machines.

use std::os::unix::fs::symlink;
use std::{env, fs};

use proptest::prelude::*;
use utoipa::PartialSchema;
use weir_hardware::{Backend, Cpus, Instructions, Node, Plan, Port, Profile, Topology};

/// Numbered as Xeons are: the first threads of all cores, then their siblings. Its port `out` is on
/// the last socket.
fn xeon(sockets: usize, cores: usize, threads: usize, gigabytes: u32) -> Topology {
    let core = |first| (0..threads).map(|thread| first + thread * sockets * cores).collect();
    let megabytes = gigabytes * 1000 / sockets as u32;
    let node = |id| Node {
        id,
        socket: id,
        megabytes,
        cores: (id * cores..(id + 1) * cores).map(core).collect(),
    };
    let port = Port {
        name: "out".into(),
        pci: Some("0000:98:00.0".into()),
        node: Some(sockets - 1),
        queues: 32,
    };
    Topology {
        instructions: Instructions::Avx512,
        nodes: (0..sockets).map(node).collect(),
        ports: vec![port],
    }
}

fn plan(name: &str, topology: &Topology) -> Plan {
    Plan::new(name, &Profile::built_in(name).unwrap(), topology, &["out".to_owned()])
}

/// Housekeeping, the learner, the workers and DPDK.
fn uses(plan: &Plan) -> [String; 4] {
    [&plan.housekeeping, &plan.learner, &plan.workers, &plan.dpdk].map(Cpus::to_string)
}

fn pages(plan: &Plan) -> Vec<(usize, u32)> {
    plan.huge_pages.iter().map(|it| (it.node, it.pages)).collect()
}

#[test]
fn two_sockets_with_128_threads_keep_the_queues_beside_the_port() {
    let plan = plan("xeon-2s", &xeon(2, 32, 2, 256));
    assert_eq!(uses(&plan), ["0-1,64-65", "2-3,66-67", "4-63,68-127", ""]);
    assert_eq!(plan.queues["out"], Vec::from_iter(32..64));
    assert_eq!((pages(&plan), &plan.misfit), (vec![(0, 512)], &None));
    assert_eq!(
        (&*plan.sysctls["net.ipv4.tcp_syncookies"], &*plan.sysctls["net.core.somaxconn"]),
        ("1", "65535")
    );
}

#[test]
fn dpdk_gets_whole_cores_and_pages_on_the_ports_node() {
    let plan = plan("xeon-dpdk", &xeon(2, 32, 2, 256));
    assert_eq!(uses(&plan), ["0,64", "1,65", "2-61,66-125", "62-63"]);
    assert_eq!((plan.backend, pages(&plan)), (Backend::Dpdk, vec![(0, 256), (1, 512)]));
}

#[test]
fn the_learner_leaves_the_ports_node() {
    let mut machine = xeon(2, 8, 1, 64);
    machine.ports[0].node = Some(0);
    let plan = plan("auto", &machine);
    assert_eq!(uses(&plan), ["0", "8", "1-7,9-15", ""]);
    assert_eq!((pages(&plan), &plan.queues["out"]), (vec![(1, 128)], &Vec::from_iter(1..8)));
}

#[test]
fn small_machines_share() {
    assert_eq!(uses(&plan("auto", &xeon(1, 1, 1, 1))), ["0", "0", "0", ""]);
    assert_eq!(uses(&plan("auto", &xeon(1, 2, 2, 4))), ["0,2", "0,2", "0-3", ""]);
    assert_eq!(uses(&plan("vm", &xeon(1, 2, 2, 4))), ["0", "1", "2-3", ""]);
    assert_eq!(uses(&plan("xeon-small", &xeon(1, 4, 2, 16))), ["0,4", "0,4", "1-3,5-7", ""]);
    assert_eq!(plan("xeon-small", &xeon(1, 4, 2, 16)).queues["out"], [1, 2, 3, 5, 6, 7]);
}

#[test]
fn a_profile_that_does_not_fit_says_why_and_gives_way() {
    let old = Topology { instructions: Instructions::Ssse3, ..xeon(1, 16, 2, 64) };
    for (name, machine, why) in [
        ("xeon-2s", xeon(1, 32, 2, 256), "it needs 2 sockets, and the machine has 1"),
        ("xeon-1s", xeon(1, 4, 2, 64), "it needs 8 cores, and the machine has 4"),
        ("xeon-1s", xeon(1, 16, 2, 8), "it needs 16 GB, and the machine has 8000 MB"),
        ("xeon-1s", old, "it needs AVX2, and the machine has SSSE3"),
        ("vm", xeon(1, 2, 1, 4), "it sets 2 cores aside, and of 2 that leaves nginx none"),
    ] {
        let (found, misfit) = (
            plan(name, &machine),
            format!("the profile {name} does not fit, so auto is used: {why}"),
        );
        assert_eq!(found, Plan { misfit: Some(misfit), ..plan("auto", &machine) });
    }
}

proptest! {
    #[test]
    fn any_machine_gets_a_sound_plan(sockets in 1..5_usize, cores in 1..40_usize, threads in 1..3_usize, gigabytes in 0..600_u32) {
        let machine = xeon(sockets, cores, threads, gigabytes);
        for (name, _) in Profile::all() {
            let Plan { housekeeping, learner, workers, dpdk, queues, .. } = plan(name, &machine);
            for cpus in [&housekeeping, &learner, &workers] {
                prop_assert!(cpus.last().is_some_and(|&it| it < sockets * cores * threads) && cpus.is_disjoint(&dpdk));
            }
            prop_assert!(sockets * cores < 3 || learner.is_disjoint(&workers));
            prop_assert!(queues["out"].iter().all(|it| workers.contains(it) || dpdk.contains(it)));
        }
    }
}

#[test]
fn a_bad_file_is_refused_with_its_fault() {
    for (text, fault) in [
        ("[cores]\nlerner = 1", "line 2"),
        ("filter = 'dpdk'", "needs `cores.dpdk`"),
        ("sysctls = { 'kernel.core_pattern' = 'x' }", "no sysctl under"),
        ("sysctls = { 'net.core/../../x' = '1' }", "no sysctl under"),
    ] {
        let error = Profile::parse(text).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    let twice = xeon(1, 2, 1, 4).to_toml().replace("\"1\"", "\"0\"");
    assert_eq!(Topology::parse(&twice).unwrap_err().to_string(), "processor 0 is there twice");
}

#[test]
fn the_topology_is_read_from_sys() {
    let root = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    };
    write("proc/cpuinfo", "flags : sse2 avx2 avx512f avx512bw");
    write("sys/devices/system/cpu/online", "0-7");
    for cpu in 0..8 {
        let folder = format!("sys/devices/system/cpu/cpu{cpu}/topology");
        write(&format!("{folder}/thread_siblings_list"), &format!("{},{}", cpu % 4, cpu % 4 + 4));
        write(&format!("{folder}/physical_package_id"), &(cpu % 4 / 2).to_string());
    }
    for (node, cpus) in ["0-1,4-5", "2-3,6-7", ""].into_iter().enumerate() {
        write(&format!("sys/devices/system/node/node{node}/cpulist"), cpus);
        write(
            &format!("sys/devices/system/node/node{node}/meminfo"),
            "Node 0 MemTotal: 4096000 kB",
        );
    }
    let device = "sys/bus/pci/devices/0000:98:00.0";
    write(&format!("{device}/class"), "0x020000");
    write(&format!("{device}/numa_node"), "1");
    (0..32).for_each(|queue| write(&format!("sys/class/net/out/queues/rx-{queue}/rps_cpus"), "0"));
    symlink(root.path().join(device), root.path().join("sys/class/net/out/device")).unwrap();

    let found = Topology::detect(root.path()).unwrap();
    assert_eq!(found, xeon(2, 2, 2, 8));
    assert_eq!(Topology::parse(&found.to_toml()).unwrap(), found);
}

#[test]
fn the_schema_is_that_of_the_profiles() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../schema.json");
    let schema = serde_json::to_string_pretty(&Profile::schema()).unwrap() + "\n";
    if env::var_os("WEIR_WRITE_OPENAPI").is_some() {
        fs::write(file, &schema).unwrap();
    }
    assert!(!schema.contains("$ref"));
    assert!(fs::read_to_string(file).unwrap() == schema, "run this test with WEIR_WRITE_OPENAPI=1");
}
