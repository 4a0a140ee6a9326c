//! The objload command: flags to a job, and a report to the terminal.

mod args;
mod cat;
mod compat;
mod exit;
mod load;
mod manual;
mod output;
mod progress;
mod saved;
mod session;
mod sim;
mod targets;

use std::{ffi::OsString, path::Path};

use args::{Cli, Command};
use exit::{Exit, Status};
use load::Pattern;

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = match &runtime {
        Ok(runtime) => runtime.block_on(dispatch(std::env::args_os().collect())),
        Err(error) => Err(Exit::failure(format!("cannot start: {error}"))),
    };
    // Not a return: dropping the runtime would wait for a read of standard input.
    std::process::exit(result.unwrap_or_else(Exit::tell) as i32);
}

async fn dispatch(words: Vec<OsString>) -> Result<Status, Exit> {
    let name = words.first().and_then(|path| Path::new(path).file_name()?.to_str());
    let subcommand = words.get(1).and_then(|word| word.to_str());
    for (tool, skipped) in [(name, 1), (subcommand, 2)] {
        if let Some(tool) = tool.and_then(compat::Tool::named) {
            return tool.run(&words[skipped..]).await;
        }
    }
    match Cli::command_of(words) {
        Command::Run(args) => load::load(Pattern::Run, args).await,
        Command::Single { worker, owners, load } => {
            load::load(Pattern::Single { worker, owners: owners.owners }, load).await
        }
        Command::FanIn { entry, owners, load } => {
            load::load(Pattern::FanIn { entry, owners: owners.owners }, load).await
        }
        Command::Paired { owners, load } => {
            load::load(Pattern::Paired { owners: owners.owners }, load).await
        }
        Command::Sweep(args) => {
            let (sweep, load) = args.split()?;
            load::load(Pattern::Sweep(sweep), load).await
        }
        Command::Compare { old, new, json } => saved::compare(&old, &new, json),
        Command::Owners(args) => load::owners(args).await,
        Command::Cat(args) => cat::cat(args).await,
        Command::Cleanup(args) => load::cleanup(args).await,
        Command::Report { file, output } => saved::reopen(&[file], output, false),
        Command::Merge { files, output } => saved::reopen(&files, output, true),
        Command::Demo(args) => sim::demo(args).await,
        Command::Sim(args) => sim::serve(args).await,
        Command::Completions { shell } => manual::completions(shell),
        Command::Man { command } => manual::man(command.as_deref()),
        Command::Agent => {
            let served =
                objload_patterns::serve_agent(tokio::io::stdin(), tokio::io::stdout()).await;
            served.map(|()| Status::Ran).map_err(Exit::failure)
        }
    }
}
