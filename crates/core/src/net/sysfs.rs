//! What sysfs says of network interfaces and NUMA nodes.

use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use crate::CpuList;

/// A sysfs tree, by its root.
pub(crate) struct Sysfs<'a>(pub &'a Path);

impl Sysfs<'_> {
    pub(crate) fn of_host() -> Self {
        Self(Path::new("/sys"))
    }

    /// The interface's speed. A virtual one, such as a veth, states a speed that limits nothing,
    /// so it has none here.
    pub(crate) fn megabits_per_s(&self, interface: &str) -> Option<u32> {
        let folder = self.folder_of(interface);
        devices_under(&folder)?;
        read(&folder.join("speed")).filter(|&speed| speed > 0)
    }

    /// The NUMA node of the interface's devices, if they are all on one.
    pub(crate) fn numa_node(&self, interface: &str) -> Option<u32> {
        let devices = devices_under(&self.folder_of(interface))?;
        let mut nodes = devices.iter().map(|device| numa_node_of(device));
        let first = nodes.next()??;
        nodes.all(|node| node == Some(first)).then_some(first)
    }

    pub(crate) fn cpus_of(&self, numa_node: u32) -> Option<CpuList> {
        read(&self.0.join(format!("devices/system/node/node{numa_node}/cpulist")))
    }

    fn folder_of(&self, interface: &str) -> PathBuf {
        self.0.join("class/net").join(interface)
    }
}

/// The interface's own device, or those that it lies on, as a bond or a VLAN does. It is `None`
/// if any part of it is virtual.
fn devices_under(interface: &Path) -> Option<Vec<PathBuf>> {
    if let Ok(device) = interface.join("device").canonicalize() {
        return Some(vec![device]);
    }
    let mut devices = Vec::new();
    for entry in fs::read_dir(interface).ok()?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"lower_") {
            devices.extend(devices_under(&entry.path())?);
        }
    }
    (!devices.is_empty()).then_some(devices)
}

/// A virtio device has no node of its own, but the PCI device above it has. One that belongs to no
/// node states -1.
fn numa_node_of(device: &Path) -> Option<u32> {
    let node: i32 = device.ancestors().find_map(|folder| read(&folder.join("numa_node")))?;
    node.try_into().ok()
}

fn read<T: FromStr>(file: &Path) -> Option<T> {
    fs::read_to_string(file).ok()?.trim().parse().ok()
}

#[cfg(test)]
pub(super) mod tests {
    use std::os::unix::fs::symlink;

    use tempfile::TempDir;

    use super::*;

    /// A made-up host with two sockets of eight cores, each core with two threads.
    pub(in crate::net) fn two_sockets() -> TempDir {
        let root = tempfile::tempdir().unwrap();
        let place = |path: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            path
        };
        let write = |path: &str, text: &str| fs::write(place(path), format!("{text}\n")).unwrap();
        let link = |path: &str, target: &str| symlink(place(target), place(path)).unwrap();

        write("devices/system/node/node0/cpulist", "0-7,16-23");
        write("devices/system/node/node1/cpulist", "8-15,24-31");
        for (name, speed, node) in [
            ("eth0", "100000", "0"),
            ("eth1", "100000", "1"),
            ("eth2", "300000", "1"),
            ("eth3", "25000", "-1"),
        ] {
            write(&format!("class/net/{name}/speed"), speed);
            write(&format!("devices/pci/{name}/numa_node"), node);
            link(&format!("class/net/{name}/device"), &format!("devices/pci/{name}"));
        }
        write("class/net/virtio/speed", "-1");
        write("devices/pci/slot/numa_node", "1");
        write("devices/pci/slot/virtio0/vendor", "0x1af4");
        link("class/net/virtio/device", "devices/pci/slot/virtio0");
        for (name, speed, lower) in [
            ("bond0", "200000", &["eth0", "eth1"][..]),
            ("bond1", "400000", &["eth1", "eth2"]),
            ("bond1.7", "400000", &["bond1"]),
            ("veth0", "10000", &[]),
            ("br0", "10000", &["eth0", "veth0"]),
        ] {
            write(&format!("class/net/{name}/speed"), speed);
            for lower in lower {
                link(&format!("class/net/{name}/lower_{lower}"), &format!("class/net/{lower}"));
            }
        }
        root
    }

    #[test]
    fn only_hardware_has_a_speed_and_a_node() {
        let root = two_sockets();
        let sysfs = Sysfs(root.path());
        for (name, speed, node) in [
            ("eth0", Some(100_000), Some(0)),
            ("eth3", Some(25_000), None),
            ("virtio", None, Some(1)),
            ("bond0", Some(200_000), None),
            ("bond1.7", Some(400_000), Some(1)),
            ("veth0", None, None),
            ("br0", None, None),
            ("absent", None, None),
        ] {
            assert_eq!(
                (sysfs.megabits_per_s(name), sysfs.numa_node(name)),
                (speed, node),
                "{name}"
            );
        }
    }
}
