//! httperf: its options as a plan and sessions, and the report in its layout.

mod options;
mod printer;
mod report;

use std::path::Path;

use clap::Parser;
use objload_core::{Gaps, Pace, Plan, Url};
use objload_patterns::sessions::{Sessions, Shape, Targets, read_sessions};

use crate::{
    exit::{Exit, Status, warn},
    output::{Destination, print},
    session::Session,
    targets::read_text,
};
use options::Options;

pub async fn run(words: &[String]) -> Result<Status, Exit> {
    let options =
        Options::parse_from(["httperf"].into_iter().chain(words.iter().map(String::as_str)));
    let (plan, sessions) = (plan(&options)?, sessions(&options)?);
    let in_sessions = !matches!(sessions.shape, Shape::Connection { .. });
    let saved = options.output.as_deref().map(Destination::open).transpose()?;
    tell_what_has_no_effect(&options, in_sessions);
    print(&options.echo())?;

    let session = Session::begin(true)?;
    let report = sessions.run(&plan, &session.control).await;
    let interrupted = session.end().await;
    let report = report?;
    print(&report::render(&report, in_sessions, options.verbose))?;
    if let Some(queued) =
        report.pace.as_ref().map(|pace| pace.queued_ms.count()).filter(|&queued| queued > 0)
    {
        warn(&format!(
            "{queued} connections began late, because {} were open already; see ulimit -n and --max-connections",
            plan.concurrency
        ));
    }
    saved.map_or(Ok(()), |file| file.save(report))?;
    // As with httperf, errors are figures, not a reason to fail.
    Ok(if interrupted { Status::Interrupted } else { Status::Ran })
}

fn tell_what_has_no_effect(options: &Options, in_sessions: bool) {
    let Options {
        ssl_ca_file,
        ssl_certificate,
        ssl_key,
        ssl_ciphers,
        ssl_protocol,
        tls_server_name,
        ..
    } = options;
    let about_tls = [ssl_ca_file, ssl_certificate, ssl_key].iter().any(|it| it.is_some())
        || [ssl_ciphers, ssl_protocol, tls_server_name].iter().any(|it| it.is_some())
        || options.ssl_no_reuse
        || options.ssl_verify;
    let about_sessions = options.session_cookies
        || options.failure_status.is_some()
        || options.retry_on_failure
        || options.max_piped_calls.is_some();
    let shaped = options.burst_length != 1
        || options.wsess.is_some()
        || options.wlog.is_some()
        || options.wset.is_some()
        || options.method.is_some();
    let idle = [
        (
            options.hog,
            "--hog: the kernel chooses the ports; widen net.ipv4.ip_local_port_range, or add --myaddr",
        ),
        (options.debug.is_some(), "--debug: there is no debug output"),
        (options.use_timer_cache, "--use-timer-cache: times are always exact"),
        (about_tls && !options.ssl, "the options for TLS: they need --ssl"),
        (
            about_sessions && !in_sessions,
            "the options for sessions: they need --wsess or --wsesslog",
        ),
        (
            in_sessions && (options.num_conns, options.num_calls) != (1, 1),
            "--num-conns and --num-calls: the sessions set these",
        ),
        (
            options.wsesslog.is_some() && shaped,
            "--burst-length, --method, --wsess, --wlog and --wset: the session file sets these",
        ),
    ];
    idle.iter()
        .filter(|(applies, _)| *applies)
        .for_each(|(_, why)| warn(&format!("no effect from {why}")));
}

fn plan(options: &Options) -> Result<Plan, Exit> {
    let mut plan = Plan::default();
    let sessions = options
        .wsesslog
        .as_ref()
        .map(|(count, ..)| *count)
        .or(options.wsess.map(|(count, ..)| count));
    let turns = sessions.unwrap_or(options.num_conns);
    plan.pace = match &options.period {
        Some(period) => period.pace.clone(),
        None => {
            options.rate.filter(|&rate| rate != 0.0).map(|rate| Pace::steady(rate, Gaps::Fixed))
        }
    };
    let most = options
        .max_connections
        .filter(|_| sessions.is_none())
        .unwrap_or(usize::MAX)
        .min(Plan::most_concurrency());
    plan.concurrency = if plan.pace.is_some() { most.min(turns.max(1) as usize) } else { 1 };
    (plan.requests, plan.duration) =
        (Some(turns), Some(options.runtime).filter(|time| !time.is_zero()));
    (plan.seed, plan.give_up) = (options.client.index(), false);

    let network = &mut plan.network;
    network.timeout = Some(options.timeout).filter(|time| !time.is_zero());
    (network.think_timeout, network.bind) = (options.think_timeout, options.myaddr.clone());
    (network.insecure, network.ca_certs) =
        (!options.ssl_verify, options.ssl_ca_file.iter().cloned().collect());
    (network.cert, network.key) = (options.ssl_certificate.clone(), options.ssl_key.clone());
    let tuning = &mut network.tuning;
    (tuning.send_buffer, tuning.receive_buffer) =
        (Some(options.send_buffer), Some(options.recv_buffer));
    (tuning.close_with_reset, tuning.no_resumption) =
        (options.close_with_reset, options.ssl_no_reuse || sessions.is_none());
    tuning.ciphers =
        options.ssl_ciphers.iter().flat_map(|list| list.split(':')).map(String::from).collect();
    tuning.tls_minor_version =
        options.ssl_protocol.as_ref().and_then(|name| name.strip_prefix("TLSv1.")?.parse().ok());
    tuning.server_name = options.tls_server_name.clone();
    plan.check()?;
    Ok(plan)
}

fn sessions(options: &Options) -> Result<Sessions, Exit> {
    let hosts =
        options.servers.as_deref().map_or_else(|| Ok(vec![options.server.clone()]), read_items)?;
    let url = |host: &String| {
        let host = if host.parse::<std::net::Ipv6Addr>().is_ok() {
            format!("[{host}]")
        } else {
            host.clone()
        };
        let url =
            format!("http{}://{host}:{}/", if options.ssl { "s" } else { "" }, options.port())
                .parse::<Url>()
                .ok();
        url.filter(|url| url.target() == "/").ok_or_else(|| {
            Exit::usage(format!("{host} is not a host's name; the port goes into --port"))
        })
    };
    let servers = hosts.iter().map(url).collect::<Result<Vec<_>, _>>()?;
    let burst = options.burst_length;
    let shape = match (&options.wsesslog, options.wsess) {
        (Some((_, think, path)), _) => Shape::Scripted(
            read_sessions(&read_text(path)?, *think)
                .map_err(|error| Exit::usage(error).about(path.display()))?,
        ),
        (None, Some((_, calls, think))) => Shape::Session { calls, burst, think },
        (None, None) => Shape::Connection { calls: options.num_calls, burst },
    };
    let mut sessions = Sessions::new(&servers[0], shape);
    sessions.targets = match (&options.wlog, options.wset) {
        (Some((wrap, path)), _) if options.wsesslog.is_none() => {
            Targets::List { targets: read_items(path)?, wrap: *wrap }
        }
        (_, Some((files, miss_rate))) => Targets::WorkingSet {
            prefix: options.uri.clone(),
            files,
            miss_rate,
            share: options.client,
        },
        _ => Targets::List { targets: vec![options.uri.clone()], wrap: true },
    };
    let wire = &mut sessions.wire;
    (wire.user_agent, wire.old_version) = ("httperf/0.9.1".into(), options.http_version == "1.0");
    wire.method = options.method.clone().unwrap_or("GET".into());
    let only_host = (servers.len() == 1).then(|| servers[0].host().to_owned());
    wire.host = if options.no_host_hdr {
        Some(String::new())
    } else {
        options.server_name.clone().or(only_host)
    };
    wire.headers = unescape(options.add_header.as_deref().unwrap_or_default())?;
    for line in options.add_header_file.as_deref().map(read_items).transpose()?.unwrap_or_default()
    {
        wire.headers.extend([line.as_bytes(), b"\r\n"].concat());
    }
    (sessions.servers, sessions.cookie) = (
        servers,
        options.session_cookies && (options.wsess.is_some() || options.wsesslog.is_some()),
    );
    (sessions.failure_status, sessions.retry_on_failure) =
        (options.failure_status, options.retry_on_failure);
    sessions.max_connections = options.max_connections.unwrap_or(4);
    sessions.max_pipelined =
        options.max_piped_calls.unwrap_or(if sessions.wire.old_version { 1 } else { 32 });
    sessions.tap = printer::Printer::asked_for(options).map(|printer| Box::new(printer) as _);
    Ok(sessions)
}

/// httperf puts NULs between the items. No item can hold a line end, so those separate too.
fn read_items(path: &Path) -> Result<Vec<String>, Exit> {
    let text = read_text(path)?.replace('\0', "\n");
    objload_core::read_list(text.as_bytes(), str::parse::<String>)
        .map_err(|error| Exit::usage(error).about(path.display()))
}

/// `\n` is a whole line end, `\a` its second byte, `\r` its first, and `\N` an octal byte.
fn unescape(text: &str) -> Result<Vec<u8>, Exit> {
    let (mut bytes, mut out) = (text.bytes().peekable(), Vec::new());
    while let Some(byte) = bytes.next() {
        match (byte == b'\\').then(|| bytes.next()) {
            None => out.push(byte),
            Some(Some(b'n')) => out.extend(b"\r\n"),
            Some(Some(b'a')) => out.push(b'\n'),
            Some(Some(b'r')) => out.push(b'\r'),
            Some(Some(b'\\')) => out.push(b'\\'),
            Some(Some(first @ b'0'..=b'7')) => {
                let digits =
                    std::iter::from_fn(|| bytes.next_if(|digit| (b'0'..=b'7').contains(digit)))
                        .take(2);
                out.push(digits.fold(first - b'0', |sum, digit| sum << 3 | (digit - b'0')));
            }
            Some(_) => {
                return Err(Exit::usage(
                    r"--add-header knows the escapes \n, \r, \a, \\ and octal \N",
                ));
            }
        }
    }
    if !out.is_empty() && !out.ends_with(b"\n") {
        return Err(Exit::usage(
            r"end the text of --add-header with \n, or the request would never end",
        ));
    }
    Ok(out)
}
