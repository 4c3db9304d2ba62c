//! The plan: a pure function of a profile, a topology and the outside ports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::profile::{Needs, Siblings};
use crate::{AUTO, Backend, Cpus, Profile, Topology};

/// How a machine is used.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
#[schema(as = HardwarePlan)]
pub struct Plan {
    /// The name of the profile that it follows.
    pub profile: String,
    /// Why that is `auto`, and not the one that was asked for.
    pub misfit: Option<String>,
    /// What the packet filter runs in.
    pub backend: Backend,
    /// For the system, the API, and the interrupts of all but the outside ports.
    pub housekeeping: Cpus,
    /// For the learner and the verifier.
    pub learner: Cpus,
    /// One nginx worker runs on each.
    pub workers: Cpus,
    /// The DPDK forwarder polls on each.
    pub dpdk: Cpus,
    /// By outside port: the processor of each queue that it is to have.
    pub queues: BTreeMap<String, Vec<usize>>,
    /// For each node that has any.
    pub huge_pages: Vec<HugePages>,
    /// By name.
    pub sysctls: BTreeMap<String, String>,
}

/// The pages of 2 MB that a node sets aside.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, ToSchema)]
pub struct HugePages {
    /// Its id.
    pub node: usize,
    /// How many.
    pub pages: u32,
}

#[derive(Clone)]
struct Core {
    node: usize,
    threads: Vec<usize>,
}

impl Plan {
    /// By the profile called `name`, or by `auto` if that does not fit.
    pub fn new(name: &str, profile: &Profile, topology: &Topology, outside: &[String]) -> Self {
        let auto = Profile::built_in(AUTO).expect("it is built in");
        let mut plan =
            Self::fitted(name, profile, topology, outside).unwrap_or_else(|cause| Self {
                misfit: Some(format!(
                    "the profile {name} does not fit, so {AUTO} is used: {cause}"
                )),
                ..Self::fitted(AUTO, &auto, topology, outside).expect("it asks for nothing")
            });
        plan.sysctls = auto.sysctls.into_iter().chain(plan.sysctls).collect();
        plan
    }

    fn fitted(
        name: &str,
        profile: &Profile,
        topology: &Topology,
        outside: &[String],
    ) -> Result<Self, String> {
        let mut free = cores(topology, profile.cores.siblings);
        profile.needs.check(topology, free.len())?;
        let known = |id: &usize| topology.nodes.iter().any(|it| it.id == *id);
        let node_of = |port: &str| topology.port(port)?.node.filter(known);
        let near = outside.iter().find_map(|it| node_of(it));

        let housekeeping =
            profile.cores.housekeeping.unwrap_or(usize::from(free.len() > 2) + free.len() / 32);
        let learner = profile.cores.learner.unwrap_or(usize::from(free.len() > 3));
        let reserved = housekeeping.saturating_add(learner).saturating_add(profile.cores.dpdk);
        if reserved >= free.len() {
            return Err(format!(
                "it sets {reserved} cores aside, and of {} that leaves nginx none",
                free.len()
            ));
        }
        let dpdk = match profile.filter {
            Backend::Xdp => Vec::new(),
            Backend::Dpdk => take_for_dpdk(&mut free, profile, outside, near)?,
        };
        // Processor 0 has work that the kernel cannot move. The learner leaves the outside port's
        // node to the workers, if there is another.
        let mut housekeeping: Vec<_> = free.drain(..housekeeping).collect();
        let start =
            free.iter().position(|it| near.is_some_and(|near| it.node != near)).unwrap_or(0);
        let start = start.min(free.len() - learner);
        let mut learner: Vec<_> = free.drain(start..start + learner).collect();
        if housekeeping.is_empty() {
            housekeeping.push(free[0].clone());
        }
        if learner.is_empty() {
            learner.clone_from(&housekeeping);
        }

        let working = if profile.cores.siblings == Siblings::Idle { 1 } else { usize::MAX };
        free.iter_mut().for_each(|core| core.threads.truncate(working));
        let queues = outside.iter().filter_map(|name| {
            let cpus = match profile.filter {
                Backend::Xdp => spread(&free, node_of(name), topology.port(name)?.queues),
                Backend::Dpdk => Vec::from_iter(threads(&dpdk)),
            };
            Some((name.clone(), cpus))
        });
        Ok(Self {
            profile: name.to_owned(),
            misfit: None,
            backend: profile.filter,
            queues: queues.collect(),
            huge_pages: huge_pages(profile, topology, &learner[0], dpdk.first())?,
            housekeeping: threads(&housekeeping),
            learner: threads(&learner),
            workers: threads(&free),
            dpdk: threads(&dpdk),
            sysctls: profile.sysctls.clone(),
        })
    }
}

impl Needs {
    fn check(&self, topology: &Topology, cores: usize) -> Result<(), String> {
        let Self { sockets, gigabytes, instructions, .. } = *self;
        let lack = |wanted: String, found: &dyn ToString| {
            Err(format!("it needs {wanted}, and the machine has {}", found.to_string()))
        };
        match sockets {
            Some(1) if topology.sockets() != 1 => lack("1 socket".to_owned(), &topology.sockets()),
            Some(sockets) if topology.sockets() != sockets => {
                lack(format!("{sockets} sockets"), &topology.sockets())
            }
            _ if cores < self.cores => lack(format!("{} cores", self.cores), &cores),
            _ if topology.megabytes() < u64::from(gigabytes) * 1024 * 9 / 10 => {
                lack(format!("{gigabytes} GB"), &format!("{} MB", topology.megabytes()))
            }
            _ if topology.instructions < instructions => {
                lack(instructions.to_string(), &topology.instructions)
            }
            _ => Ok(()),
        }
    }
}

/// In the order of their first threads.
fn cores(topology: &Topology, siblings: Siblings) -> Vec<Core> {
    let mut cores = Vec::new();
    for node in &topology.nodes {
        for core in &node.cores {
            let all = Vec::from_iter(core.iter().copied());
            let together = if siblings == Siblings::Separate { 1 } else { all.len() };
            cores.extend(
                all.chunks(together).map(|it| Core { node: node.id, threads: it.to_vec() }),
            );
        }
    }
    cores.sort_by_key(|core| core.threads[0]);
    cores
}

fn threads(cores: &[Core]) -> Cpus {
    cores.iter().flat_map(|core| core.threads.iter().copied()).collect()
}

/// The last cores of the port's node, each with one thread.
fn take_for_dpdk(
    free: &mut Vec<Core>,
    profile: &Profile,
    outside: &[String],
    near: Option<usize>,
) -> Result<Vec<Core>, String> {
    if outside.len() != 1 {
        return Err(format!("DPDK takes one outside port, and {} are named", outside.len()));
    }
    let (node, wanted) = (near.unwrap_or(free[0].node), profile.cores.dpdk);
    let take = |_| {
        let at = free.iter().rposition(|core| core.node == node);
        let at =
            at.ok_or_else(|| format!("DPDK needs {wanted} cores on node {node}, which has fewer"))?;
        Ok(Core { node, threads: vec![free.remove(at).threads[0]] })
    };
    (0..wanted).map(take).collect()
}

/// A worker's processor for each of up to `most` queues: on `node` if it has any, and a core's
/// further threads only once each core has a queue.
fn spread(workers: &[Core], node: Option<usize>, most: usize) -> Vec<usize> {
    let node = node.filter(|&node| workers.iter().any(|it| it.node == node));
    let near = workers.iter().filter(|core| node.is_none_or(|node| core.node == node));
    let mut ranked: Vec<_> =
        near.flat_map(|core| core.threads.iter().copied().enumerate()).collect();
    ranked.sort_unstable();
    ranked.into_iter().take(most.max(1)).map(|(_, cpu)| cpu).collect()
}

fn huge_pages(
    profile: &Profile,
    topology: &Topology,
    learner: &Core,
    dpdk: Option<&Core>,
) -> Result<Vec<HugePages>, String> {
    const USUAL_MEGABYTES: u32 = 256;
    let mut all = Vec::new();
    for node in &topology.nodes {
        let for_learner = profile
            .huge_pages
            .learner_megabytes
            .unwrap_or(USUAL_MEGABYTES.min(node.megabytes / 32));
        let uses = [(Some(learner), for_learner), (dpdk, profile.huge_pages.dpdk_megabytes)];
        let here = uses.into_iter().filter(|(core, _)| core.is_some_and(|it| it.node == node.id));
        let megabytes = here.fold(0, |sum: u32, (_, megabytes)| sum.saturating_add(megabytes));
        if megabytes > node.megabytes / 4 {
            return Err(format!(
                "{megabytes} MB of huge pages are over a quarter of node {}'s {} MB",
                node.id, node.megabytes
            ));
        }
        all.extend(
            (megabytes > 0).then_some(HugePages { node: node.id, pages: megabytes.div_ceil(2) }),
        );
    }
    Ok(all)
}
