//! A network namespace with Reno. Under BBR, which paces each packet with a timer, figures over
//! loopback swing severalfold from run to run.

use std::{env, os::unix::process::CommandExt, process::Command};

const IS_INSIDE: &str = "OBJLOAD_PEERS_IN_NAMESPACE";
const SET_UP: &str = "PATH=$PATH:/usr/sbin ip link set lo up \
    && echo reno >/proc/sys/net/ipv4/tcp_congestion_control && exec \"$@\"";

/// Starts this program again in a new namespace, unless it is in one already.
pub fn enter() {
    if env::var_os(IS_INSIDE).is_some() {
        return;
    }
    let mut unshare = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        unshare.args(["--map-current-user", "--keep-caps"]);
    }
    unshare.args(["--net", "sh", "-c", SET_UP, "sh"]).arg(env::current_exe().unwrap());
    let error = unshare.args(env::args_os().skip(1)).env(IS_INSIDE, "1").exec();
    panic!("cannot run unshare, which is in util-linux: {error}");
}
