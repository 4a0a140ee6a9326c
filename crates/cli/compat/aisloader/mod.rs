//! NVIDIA's aisloader: its flags, its banners and its cleanup.

mod flags;
mod setup;
mod stats;
mod watcher;

use std::time::{Duration, Instant};

use clap::CommandFactory;
use objload_core::{Control, Placement, Progress, Report, Share};
use objload_report::{
    live::Statsd,
    units::{count, plain},
};
use objload_stores::Error;
use serde_json::{Value, json};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::{mpsc::unbounded_channel, oneshot},
};

use super::go_flags;
use crate::{
    exit::{Exit, Status, tell_failures, verdict, warn},
    output::{Destination, print},
    session::{Session, host_name, prometheus},
};
use flags::Flags;
use setup::Setup;
use stats::{clock, go_duration};
use watcher::Watcher;

/// The time to read the warning of a cleanup, and to press Ctrl-C.
const GRACE: Duration = Duration::from_secs(1);

pub async fn run(words: &[String]) -> Result<Status, Exit> {
    let mut flags: Flags = go_flags::parse(words);
    if let (None, Some(endpoint)) = (&flags.s3endpoint, setup::variable("S3_ENDPOINT")) {
        flags.s3endpoint =
            Some(endpoint.parse().map_err(|error| Exit::usage(error).about("S3_ENDPOINT"))?);
    }
    if let Some(text) = answer(&flags, words)? {
        return print(&text).map(|()| Status::Ran);
    }
    let mut setup = flags.setup()?;
    if !flags.quiet {
        print(&format!("==== COMMAND LINE ARGUMENTS ====\n{}\n\n", plain(&words.join(" "))))?;
    }
    if flags.tmpdir.is_some() || flags.readertype == "file" {
        warn(
            "objects are sent from memory: no temporary file is written, and -tmpdir has no effect",
        );
    }
    flags.unused().iter().for_each(|flag| warn(&format!("{flag} has no effect on this load")));
    if flags.dry_run {
        return print(&parameters(&flags, &setup)).map(|()| Status::Ran);
    }
    if setup.idle && !flags.wipes() {
        warn("with -duration=0 and no other limit there is nothing to do");
        return Ok(Status::Ran);
    }
    // Tried before anything in the cluster is changed.
    flags.stats_output.as_deref().map(Destination::open).transpose()?;
    let saved = flags.output.as_deref().map(Destination::open).transpose()?;
    let session = Session::watched_by(async |_| {})?;
    let control = &session.control;
    match setup.dataset.prepare(&setup.plan.network, control).await {
        Err(Error::NoBucket(_)) if setup.idle => return Ok(Status::Ran),
        Err(Error::NoBucket(_)) if setup.dataset.wipe_destroys() => {
            return Err(Exit::failure(format!(
                "new bucket, expecting 100% PUT: {} does not exist; fill it with -pctput=100",
                setup.location.bucket
            )));
        }
        prepared => prepared?,
    }
    announce(&flags, &setup)?;
    if flags.wipes() {
        control
            .cancel
            .run_until_cancelled(tokio::time::sleep(GRACE))
            .await
            .ok_or(objload_core::Error::Cancelled)?;
    }

    let began = Instant::now();
    let report = if setup.idle { None } else { Some(load(&flags, &setup, control).await?) };
    let written = saved.zip(report.clone()).map_or(Ok(()), |(file, report)| file.save(report));
    // As in aisloader, an interrupted run destroys nothing.
    let interrupted = control.cancel.is_cancelled() && !flags.stoppable;
    if flags.wipes() && !interrupted {
        print(&format!("{} Cleaning up...\n", clock()))?;
        setup.dataset.wipe(flags.batchsize, &setup.plan.network, &Control::default()).await?;
        print(&format!("{} Done\n", clock()))?;
    }
    let Some(report) = report else { return Ok(Status::Ran) };
    print(&format!("\nActual run duration: {}\n", go_duration(began.elapsed(), 9)))?;
    written.and_then(|()| verdict(&report, interrupted))
}

/// What is printed in place of a run.
fn answer(flags: &Flags, words: &[String]) -> Result<Option<String>, Exit> {
    Ok(if flags.version || flags.word.as_deref() == Some("version") {
        Some(concat!("version 1.11 (build objload ", env!("CARGO_PKG_VERSION"), ")\n").into())
    } else if flags.usage || flags.word.is_some() || words.is_empty() {
        Some(Flags::command().render_help().to_string())
    } else if flags.getloaderid {
        let id = flags.id()?.value();
        let warning =
            format!("Warning: loaderID {id:#x} used only for StatsD, not for object names!\n");
        Some(format!("{id:#x}\n{}", if flags.names_at_random() { &warning } else { "" }))
    } else {
        None
    })
}

fn announce(flags: &Flags, setup: &Setup) -> Result<(), Exit> {
    let (found, bucket) = (setup.dataset.keys().len() as u64, &setup.location.bucket);
    if flags.bucket.is_empty() && !flags.getconfig {
        print(&format!("New bucket name {bucket:?}\n"))?;
    }
    if found == 0 && flags.pctput == 0 && !flags.getconfig && !setup.idle {
        return Err(Exit::failure(
            "nothing to read, the bucket is empty; fill it with -pctput=100",
        ));
    }
    if !flags.skiplist && !flags.getconfig {
        print(&format!(
            "Found {} existing object{}\n\n",
            count(found),
            if found == 1 { "" } else { "s" }
        ))?;
    }
    print(&parameters(flags, setup))?;
    if flags.wipes() {
        let (fate, extent) = match setup.dataset.wipe_destroys() {
            true => ("destroyed", "every object in it, whoever wrote it".into()),
            false => (
                "emptied",
                format!("the {} objects found, and those that this run writes", count(found)),
            ),
        };
        let name = if flags.bucket.contains("://") {
            flags.bucket.clone()
        } else {
            format!("{}://{bucket}", flags.provider)
        };
        print(&plain(&format!(
            "BEWARE: cleanup is enabled, bucket {name} will be {fate} upon termination!"
        )))?;
        let gateway = setup.access.endpoint.as_ref().map_or("", |url| url.origin());
        print(&format!("\nThat deletes {extent}, through {gateway}.\n"))?;
    }
    Ok(())
}

fn parameters(flags: &Flags, Setup { plan, location, access, .. }: &Setup) -> String {
    let provider =
        access.ais.provider.as_deref().unwrap_or(if location.is_ais() { "ais" } else { "aws" });
    let namespace = flags.bucket.split('/').find(|part| part.starts_with(['@', '#']));
    let fields: [(&str, Value); _] = [
        ("seed", json!(plan.seed.to_string())),
        ("proxy", json!(access.endpoint.as_ref().map(|url| url.origin()))),
        ("bucket", json!(location.bucket)),
        ("provider", json!(provider)),
        ("namespace", json!(namespace.unwrap_or_default())),
        ("duration", json!(plan.duration.map_or("-".into(), |time| go_duration(time, 9)))),
        ("PUT upper bound", json!(flags.totalputsize.to_string())),
        ("% PUT", json!(flags.pctput)),
        ("minimum object size (bytes)", json!(flags.minsize)),
        ("maximum object size (bytes)", json!(flags.maxsize)),
        ("# workers", json!(flags.numworkers)),
        ("stats interval", json!(go_duration(Duration::from_secs(flags.statsinterval.into()), 0))),
        ("backed by", json!(flags.readertype)),
        ("cleanup", json!(flags.wipes())),
    ];
    let lines = fields.map(|(name, value)| format!("   \"{name}\": {value}"));
    format!("Runtime configuration:\n{{\n{}\n}}\n\n", lines.join(",\n"))
}

async fn watcher(flags: &Flags) -> Result<Watcher, Exit> {
    let (address, name) = (
        format!("{}:{}", flags.statsdip, flags.statsdport),
        format!("{}-{:x}", host_name(), flags.id()?.value()),
    );
    let statsd = Statsd::new(&address, &["aisloader", &name]).await;
    let statsd = statsd
        .inspect_err(|error| warn(&format!("no metrics go to StatsD at {address}: {error}")))
        .ok();
    if let Some(statsd) = statsd.as_ref().filter(|_| flags.statsdprobe || flags.test_probe)
        && statsd.is_refused().await
    {
        warn(&format!("nothing listens for StatsD at {address}"));
    }
    let create = |path| {
        std::fs::File::create(path).map_err(|error| Exit::usage(error).about("-stats-output"))
    };
    Ok(Watcher {
        prometheus: prometheus(flags.prometheus.as_deref(), flags.quiet).await?,
        file: flags.stats_output.as_ref().map(create).transpose()?,
        json: flags.json,
        every: (flags.statsinterval > 0).then(|| Duration::from_secs(flags.statsinterval.into())),
        statsd,
        tracing: flags.trace_http,
        hangup: signal(SignalKind::hangup()).map_err(Exit::failure)?,
    })
}

async fn load(flags: &Flags, setup: &Setup, control: &Control) -> Result<Report, Exit> {
    let Setup { plan, selection, dataset, etl, .. } = setup;
    let (watcher, bucket) = (watcher(flags).await?, dataset.bucket(&plan.network)?);
    if let Some(etl) = etl {
        print(&format!("{} Starting ETL...\n", clock()))?;
        etl.start(bucket.clone(), &plan.network, control).await?;
        print(&format!("{} {} started\n", clock(), etl.name()))?;
    }
    let ((progress, events), (tell_window, window)) =
        (unbounded_channel::<Progress>(), oneshot::channel());
    let run = async {
        let mut control = control.clone();
        control.progress = Some(progress);
        let report =
            dataset.load(plan, selection, Placement::default(), Share::WHOLE, &control).await;
        let _ = tell_window
            .send(Duration::from_secs_f64(report.as_ref().map_or(0.0, |it| it.window_s)));
        report
    };
    let (report, ()) = tokio::join!(run, watcher.follow(events, window));
    if let Some(etl) = etl {
        match etl.stop(bucket, &plan.network, &Control::default()).await {
            Ok(()) => print(&format!("{} {} stopped\n", clock(), etl.name()))?,
            Err(error) => warn(&format!("the ETL {} is still running: {error}", etl.name())),
        }
    }
    let report = report?;
    let place = flags.stats_output.as_deref().unwrap_or("/dev/stdout".as_ref());
    print(&format!("Stats written to {}\n", place.display()))?;
    tell_failures(&report);
    report.notes.iter().for_each(|note| warn(note));
    Ok(report)
}
