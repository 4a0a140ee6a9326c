//! The load commands.

use std::path::PathBuf;

use objload_core::{Control, Plan, Report};
use objload_patterns::{Job, OwnerFile, OwnerMap, Sweep};
use objload_stores::{Bucket, Mix};

use crate::{
    args::{CleanupArgs, LoadArgs, OwnersArgs},
    exit::{Exit, Status, warn},
    output::{Output, print},
    session::Session,
    targets::{self, read_file},
};

pub enum Pattern {
    Run,
    Sweep(Sweep),
    Single { worker: String, owners: Option<PathBuf> },
    FanIn { entry: Option<String>, owners: Option<PathBuf> },
    Paired { owners: Option<PathBuf> },
}

pub async fn load(pattern: Pattern, args: LoadArgs) -> Result<Status, Exit> {
    let (plan, selection) = args.plan()?;
    let owners = match &pattern {
        Pattern::Single { owners: Some(path), .. }
        | Pattern::FanIn { owners: Some(path), .. }
        | Pattern::Paired { owners: Some(path) } => Some(read_file(path, OwnerFile::read)?),
        _ => None,
    };
    let mix = args.mix.mix()?;
    if mix.put > 0.0
        && (owners.is_some() || matches!(pattern, Pattern::Single { .. } | Pattern::Paired { .. }))
    {
        return Err(Exit::usage(
            "a new key's owner is not known, so --put goes with run, or fan-in without --owners",
        ));
    }
    let mut access = args.targets.access.access();
    args.mix.extend(&mut access.ais);
    let mut job = Job::new(plan, targets::source(&args.targets, access, mix)?);
    job.selection = selection;
    let rank = args.fleet.rank.map_or(0, |rank| rank.index());
    let output = Output::open(&args.output, rank)?;

    let session = Session::with_metrics(args.quiet, &args.metrics, rank).await?;
    let result = run(pattern, job, owners, &args, &session.control).await;
    let interrupted = session.end().await;
    result?.map_or(Ok(Status::Ran), |report| output.end_run(report, interrupted))
}

/// `None` for a dry run.
async fn run(
    pattern: Pattern,
    mut job: Job,
    owners: Option<OwnerFile>,
    args: &LoadArgs,
    control: &Control,
) -> Result<Option<Report>, Exit> {
    let fleet = args.fleet.fleet()?;
    let clients = fleet
        .as_ref()
        .map(|fleet| fleet.clients.len())
        .or(args.fleet.rank.map(|rank| rank.count() as usize));
    if matches!(pattern, Pattern::Paired { .. }) && clients.is_none() {
        return Err(Exit::usage("paired needs --clients A,B,... or --rank I/N"));
    }
    if let Some(owners) = &owners {
        job.source = owners.expand(job.source);
    }
    if let Pattern::Sweep(sweep) = &pattern {
        sweep.check(&job)?;
    }
    if args.dry_run {
        let mut plan = job.describe()?;
        let (name, worker) = match pattern {
            Pattern::Run => ("run", None),
            Pattern::Sweep(sweep) => {
                plan["sweep"] = serde_json::json!(sweep);
                ("run", None)
            }
            Pattern::Single { worker, .. } => ("single", Some(worker)),
            Pattern::FanIn { entry, .. } => ("fan-in", entry),
            Pattern::Paired { .. } => ("paired", None),
        };
        (plan["pattern"], plan["worker"], plan["clients"]) =
            (name.into(), worker.into(), clients.into());
        return print(&format!("{plan:#}\n")).map(|()| None);
    }
    job.describe()?;
    job.prepare(control).await?;
    let owner_map = async || match &owners {
        Some(file) => file.apply(&job, control).await,
        None => OwnerMap::probe(&job, false, control).await,
    };
    let mut job = match &pattern {
        Pattern::Run | Pattern::Sweep(_) => job,
        Pattern::Single { worker, .. } => job.single(&owner_map().await?, worker, control).await?,
        Pattern::FanIn { entry, owners: Some(_) } => {
            job.owned(&owner_map().await?).fan_in(entry.as_deref())?
        }
        Pattern::FanIn { entry, .. } => job.fan_in(entry.as_deref())?,
        Pattern::Paired { .. } => job.paired(&owner_map().await?, clients.unwrap_or(1)),
    };
    if let Some(rank) = args.fleet.rank {
        job = job.for_rank(rank);
    }
    let mut control = control.clone();
    control.start = args.fleet.start()?;
    Ok(Some(match pattern {
        Pattern::Sweep(sweep) => sweep.run(&job, fleet.as_ref(), &control).await?,
        _ => job.run_on(fleet.as_ref(), &control).await?,
    }))
}

/// `objload owners`.
pub async fn owners(args: OwnersArgs) -> Result<Status, Exit> {
    let plan = Plan::to_completion(&args.network.network()?, args.concurrency);
    plan.check()?;
    let mut job = Job::new(
        plan,
        targets::source(&args.targets, args.targets.access.access(), Mix::default())?,
    );
    let session = Session::begin(args.quiet)?;
    let map = async {
        job.prepare(&session.control).await?;
        OwnerMap::probe(&job, args.json, &session.control).await
    }
    .await;
    session.end().await;
    let map = map?;
    map.notes().iter().for_each(|note| warn(note));
    print(&if args.json { format!("{}\n", map.to_json()) } else { map.to_string() })?;
    Ok(Status::Ran)
}

/// `objload cleanup`.
pub async fn cleanup(args: CleanupArgs) -> Result<Status, Exit> {
    let (network, session) = (args.network.network()?, Session::begin(false)?);
    let cleaned = async {
        let bucket =
            Bucket::open(&args.run, &args.access.access(), &network, &session.control).await?;
        bucket.clean_up(&args.run, &network, &session.control).await
    }
    .await;
    session.end().await;
    let cleaned = cleaned?;
    print(&format!(
        "{} objects deleted, {} uploads aborted; {} objects left that objload did not write\n",
        cleaned.objects, cleaned.uploads, cleaned.foreign
    ))?;
    Ok(Status::Ran)
}
