//! From aisloader's flags to a plan and a dataset.

use std::{env, time::Duration};

use objload_core::{ByteRange, Order, Plan, Selection, Url, read_list};
use objload_stores::{Access, Addressing, Checksum, Dataset, Etl, Loader, LoaderId, Location};
use rand::distr::{Alphabetic, SampleString};

use super::flags::Flags;
use crate::{
    exit::Exit,
    targets::{read_file, read_text},
};

const LARGEST_S3_PUT: u64 = 5 << 30;

pub struct Setup {
    pub plan: Plan,
    pub selection: Selection,
    pub dataset: Dataset,
    pub location: Location,
    pub access: Access,
    pub etl: Option<Etl>,
    /// With no time and no other limit there is no load, only perhaps a cleanup.
    pub idle: bool,
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Flags {
    pub fn id(&self) -> Result<LoaderId, Exit> {
        Ok(LoaderId::new(&self.loaderid, self.loadernum, self.loaderidhashlen)?)
    }

    pub fn names_at_random(&self) -> bool {
        self.randomname && self.loadernum == 0 && self.loaderidhashlen == 0
    }

    pub fn wipes(&self) -> bool {
        self.cleanup == Some(true)
    }

    pub fn setup(&self) -> Result<Setup, Exit> {
        let (provider, location) = self.location()?;
        self.check(&provider)?;
        let etl = match (&self.etl, &self.etl_spec) {
            (Some(name), _) => Some(Etl::built_in(name)?),
            (_, Some(path)) => Some(
                Etl::from_spec(&read_text(path)?)
                    .map_err(|error| Exit::from(error).about(path.display()))?,
            ),
            _ => None,
        };
        let until_maxputs =
            self.duration == Some(Duration::ZERO) && self.maxputs > 0 && self.pctput > 0;
        let limited = self.totalputsize > 0 || self.epochs > 0 || until_maxputs;
        let idle = self.duration == Some(Duration::ZERO) && !limited && !self.stoppable;
        let mut access = self.access(provider)?;
        access.ais.etl = etl.as_ref().map(|etl| etl.name().into());
        access.ais.create =
            location.is_ais() && access.ais.provider.is_none() && self.pctput == 100 && !idle;

        let mut dataset = match &self.filelist {
            None => Dataset::under(std::slice::from_ref(&location), access.clone())?,
            Some(path) => {
                let named = |key: &str| {
                    let mut named = location.clone();
                    named.key = key.into();
                    Ok::<_, &str>(named)
                };
                Dataset::named(&read_file(path, |input| read_list(input, named))?, access.clone())?
            }
        };
        (dataset.mix.put, dataset.mix.size) = (self.pctput.into(), (self.minsize, self.maxsize));
        if self.s3endpoint.is_some() {
            // In one piece, so that the table's latency is that of whole objects.
            dataset.mix.multipart_threshold = LARGEST_S3_PUT;
        }
        dataset.loader = Some(self.loader(&location)?);

        let mut selection = Selection::default();
        selection.order = if self.uniquegets { Order::Shuffle } else { Order::Uniform };
        selection.epochs = Some(self.epochs).filter(|&epochs| epochs > 0);
        selection.range =
            (self.readlen > 0).then_some(ByteRange { offset: self.readoff, length: self.readlen });
        dataset.describe(&selection)?;
        Ok(Setup { plan: self.plan(limited)?, selection, dataset, location, access, etl, idle })
    }

    /// The flags that this load has no use for. Scripts pass them, so they are not refused.
    pub fn unused(&self) -> Vec<&'static str> {
        let (no_puts, no_gets) = (self.pctput == 0, self.pctput == 100 || self.getconfig);
        let flags = [
            ("-maxputs", no_puts && self.maxputs > 0),
            ("-putshards", no_puts && self.putshards > 0),
            ("-readertype", no_puts && self.readertype == "tar"),
            ("-cksum-type", no_puts && self.cksum_type.is_some()),
            ("-subdir", no_puts && self.filelist.is_some() && !self.subdir.is_empty()),
            ("-latest", no_gets && self.latest),
            ("-readlen", no_gets && self.readlen > 0),
            ("-etl", no_gets && (self.etl.is_some() || self.etl_spec.is_some())),
            ("-bprops", self.getconfig && self.bprops.is_some()),
        ];
        flags.into_iter().filter_map(|(name, unused)| unused.then_some(name)).collect()
    }

    fn check(&self, provider: &str) -> Result<(), Exit> {
        let direct = self.s3endpoint.is_some();
        let needs_aistore = self.wipes()
            || self.trace_http
            || self.verifyhash
            || self.getconfig
            || self.cached
            || self.latest
            || self.ip.is_some()
            || self.port.is_some()
            || self.tokenfile.is_some()
            || self.bprops.is_some()
            || self.cksum_type.is_some()
            || self.etl.is_some()
            || self.etl_spec.is_some();
        let faults = [
            (
                !self.bucket.is_empty() && self.cleanup.is_none() && !direct,
                "-cleanup is required: -cleanup=true destroys the bucket after the run, and -cleanup=false keeps it",
            ),
            (self.minsize > self.maxsize, "-minsize is above -maxsize"),
            (self.batchsize == 0, "-batchsize must be at least 1"),
            (
                self.skiplist && self.filelist.is_none() && self.pctput < 100,
                "-skiplist needs -pctput=100",
            ),
            (
                self.epochs > 0 && (self.pctput == 100 || self.getconfig),
                "-epochs counts GETs of objects, and this load has none",
            ),
            (
                self.totalputsize > 0
                    && self.pctput == 0
                    && self.duration.is_none_or(|time| time.is_zero())
                    && self.epochs == 0,
                "-totalputsize would never be reached without -pctput",
            ),
            (
                self.getconfig && (self.pctput > 0 || self.wipes()),
                "-getconfig touches no bucket; leave out -pctput and -cleanup=true",
            ),
            (self.readoff > 0 && self.readlen == 0, "-readoff needs -readlen"),
            (self.subdir.starts_with('/'), "-subdir may not begin with /"),
            (self.etl.is_some() && self.etl_spec.is_some(), "give -etl or -etl-spec, not both"),
            (self.cached && self.pctput == 100, "-cached is about reads, and this load has none"),
            (
                self.cached && provider == "ais" && !self.bucket.contains('@'),
                "-cached is for remote buckets",
            ),
            (
                direct && self.maxsize > LARGEST_S3_PUT,
                "with -s3endpoint, -maxsize may be 5GiB at most",
            ),
            (direct && provider != "aws", "-s3endpoint needs an s3:// bucket"),
            (
                direct && needs_aistore,
                "-s3endpoint goes around AIStore, so it takes none of -ip, -port, -tokenfile, -cleanup=true, -bprops, -cached, -latest, -cksum-type, -verifyhash, -etl, -getconfig and -trace-http",
            ),
            (
                !direct && (self.s3profile.is_some() || self.s3_use_path_style),
                "-s3profile and -s3-use-path-style need -s3endpoint",
            ),
        ];
        faults.iter().find(|(found, _)| *found).map_or(Ok(()), |(_, fault)| Err(Exit::usage(fault)))
    }

    fn location(&self) -> Result<(String, Location), Exit> {
        let provider_of = |name: &str| match name {
            "s3" | "aws" => Ok("aws"),
            "gs" | "gcp" => Ok("gcp"),
            "az" | "azure" => Ok("azure"),
            "ais" => Ok("ais"),
            _ => Err(Exit::usage(format!("{name:?} is no provider; name ais, aws, gcp or azure"))),
        };
        let (scheme, name) =
            self.bucket.split_once("://").unwrap_or((&self.provider, &self.bucket));
        let provider = provider_of(scheme)?;
        if ![provider, "ais"].contains(&provider_of(&self.provider)?) {
            return Err(Exit::usage("-provider and -bucket name different providers"));
        }
        let name = match name {
            "" if self.bucket.is_empty() => Alphabetic.sample_string(&mut rand::rng(), 8),
            name => name.into(),
        };
        let scheme = if self.s3endpoint.is_some() { "s3" } else { "ais" };
        let mut location: Location = format!("{scheme}://{name}")
            .parse()
            .map_err(|error| Exit::from(error).about("-bucket"))?;
        if !location.key.is_empty() {
            return Err(Exit::usage("-bucket takes no object name; a folder goes into -subdir"));
        }
        let folders = self.subdir.split('/').filter(|folder| !["", "."].contains(folder));
        location.key = folders.flat_map(|folder| [folder, "/"]).collect();
        Ok((provider.into(), location))
    }

    fn access(&self, provider: String) -> Result<Access, Exit> {
        let mut access = Access::default();
        if let Some(endpoint) = &self.s3endpoint {
            (access.endpoint, access.profile) = (Some(endpoint.clone()), self.s3profile.clone());
            access.addressing = self.s3_use_path_style.then_some(Addressing::Path);
            return Ok(access);
        }
        let host = self.ip.as_deref().unwrap_or("localhost");
        let gateway = match variable("AIS_ENDPOINT") {
            Some(_) if self.ip.is_some() || self.port.is_some() => {
                return Err(Exit::usage("set AIS_ENDPOINT or give -ip and -port, not both"));
            }
            Some(endpoint) => endpoint,
            None => format!("{host}:{}", self.port.unwrap_or(8080)),
        };
        let gateway = if gateway.contains("://") { gateway } else { format!("http://{gateway}") };
        access.endpoint =
            Some(gateway.parse::<Url>().map_err(|error| Exit::usage(error).about("the gateway"))?);
        let ais = &mut access.ais;
        (ais.provider, ais.token_file) =
            (Some(provider).filter(|it| it != "ais"), self.tokenfile.clone());
        (ais.cached, ais.latest, ais.verify_checksum) = (self.cached, self.latest, self.verifyhash);
        (ais.checksum, ais.properties) =
            (self.cksum_type.or(Some(Checksum::Xxhash)), self.bprops.clone());
        Ok(access)
    }

    fn loader(&self, location: &Location) -> Result<Loader, Exit> {
        let (mut loader, limit) =
            (Loader::default(), |most: u64| Some(most).filter(|&most| most > 0));
        (loader.prefix, loader.shards) = (location.key.clone(), self.putshards);
        loader.id = Some(self.id()?).filter(|_| !self.names_at_random());
        (loader.max_puts, loader.max_bytes) = (limit(self.maxputs), limit(self.totalputsize));
        (loader.tar, loader.skip_list) = (self.readertype == "tar", self.skiplist);
        (loader.get_config, loader.will_wipe) = (self.getconfig, self.wipes());
        // Always, since a signal can ask for it at any time.
        loader.trace = true;
        Ok(loader)
    }

    fn plan(&self, limited: bool) -> Result<Plan, Exit> {
        let (mut plan, finite) = (Plan::default(), |time: &Duration| !time.is_zero());
        plan.concurrency = self.numworkers;
        plan.duration =
            self.duration.or((!limited).then_some(Duration::from_secs(60))).filter(finite);
        plan.seed = if self.seed == 0 { rand::random::<u64>() >> 1 } else { self.seed as u64 };
        let network = &mut plan.network;
        network.timeout = Some(self.timeout).filter(finite);
        [network.cert, network.key] =
            ["AIS_CRT", "AIS_CRT_KEY"].map(|name| variable(name).map(Into::into));
        network.ca_certs.extend(variable("AIS_CLIENT_CA").map(Into::into));
        network.insecure = variable("AIS_SKIP_VERIFY_CRT")
            .is_some_and(|it| ["true", "1", "yes", "on"].contains(&&*it.to_lowercase()));
        plan.check()?;
        Ok(plan)
    }
}
