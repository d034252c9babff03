//! Who waits for a translation, and how often one is done. No clock is read: a job is held at a gate instead.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use ash::vk::{self, PipelineCreateFlags as Flags};
use vkguest::layer::ModuleStatus::{Failed, Pending, Ready, Unknown};
use vkguest_tests::{Runner, fixture};

use crate::app::{App, stage, summary};
use crate::guest::{Guest, ordinary_compute};
use crate::{alone, assert_says, ends_with, logged, mock, set, stress};

/// An application whose only worker is busy with one job, because that job's replacement is a pipe.
struct Held {
    /// First, so that a failing test closes it before the device waits for the worker.
    pipe: Option<File>,
    app: App,
    guest: Guest,
    module: vk::ShaderModule,
}

impl Held {
    fn new(folder: &Path) -> Self {
        let guest = Guest::counting_from(0xdead);
        let gate = folder.join(format!("{}.spv", guest.hash()));
        ends_with(0, Command::new("mkfifo").arg(&gate));
        set("VKGUEST_REPLACE_DIR", folder);
        set("VKGUEST_THREADS", "1");
        let app = mock::app();
        let module = app.module(&guest.payload);
        // Opening waits until the worker has opened the other end.
        Self { pipe: Some(File::create(gate).unwrap()), app, guest, module }
    }

    fn release(&mut self) {
        self.pipe.take().unwrap().write_all(bytemuck::cast_slice(&ordinary_compute())).unwrap();
    }
}

#[test]
fn a_module_does_not_wait_and_can_be_polled() {
    alone(|folder| {
        let (mut held, good, bad) = (Held::new(folder), Guest::counting_from(1), Guest::untranslatable(0));
        assert_eq!(held.app.status(&good).0, Unknown);
        held.app.module(&good.payload);
        held.app.module(&bad.payload);
        assert_eq!([&held.guest, &good, &bad].map(|guest| held.app.status(guest).0), [Pending; 3]);
        held.release();
        assert_eq!([&held.guest, &good, &bad].map(|guest| held.app.settled(guest)), [Ready, Ready, Failed]);
        assert_says(&held.app.status(&bad).1, &[&bad.hash(), "offset 0x8", "unknown instruction"]);
        assert_says(&held.app.status(&good.damaged()).1, &["damaged"]);
    });
}

#[test]
fn a_pipeline_takes_its_job_out_of_the_line() {
    alone(|folder| {
        let (held, ahead, wanted) = (Held::new(folder), Guest::counting_from(1), Guest::counting_from(0xbeef));
        held.app.module(&ahead.payload);
        assert!(mock::code(held.app.pipeline(&wanted).unwrap()).contains(&0xbeef));
        assert_eq!(held.app.status(&ahead).0, Pending);
        let [line] = &logged(folder, "translated").try_into().unwrap();
        assert!(line.contains(&wanted.hash()) && !line.contains("thread=vkguest"), "{line}");
    });
}

#[test]
fn a_pipeline_that_may_not_compile_does_not_wait() {
    alone(|folder| {
        let (mut held, ready, queued) = (Held::new(folder), Guest::counting_from(1), Guest::counting_from(2));
        held.app.pipeline(&ready).unwrap();
        let mut inline = vk::ShaderModuleCreateInfo::default().code(&queued.payload);
        let stages = [
            held.app.stage(&held.guest),
            stage(vk::ShaderStageFlags::COMPUTE).push_next(&mut inline),
            held.app.stage(&ready),
        ];
        let infos = stages.map(|stage| held.app.compute(stage).flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED));
        let required = vk::Result::PIPELINE_COMPILE_REQUIRED;
        assert_eq!(summary(&held.app.compute_pipelines(&infos)), (vec![false, false, true], required));
        let early = infos.map(|info| info.flags(info.flags | Flags::EARLY_RETURN_ON_FAILURE));
        assert_eq!(summary(&held.app.compute_pipelines(&early)), (vec![false; 3], required));

        // The attempt has queued the inline code, so a later one succeeds.
        held.release();
        assert_eq!(held.app.settled(&queued), Ready);
        assert_eq!(summary(&held.app.compute_pipelines(&early)), (vec![true; 3], vk::Result::SUCCESS));
    });
}

#[test]
fn a_pipeline_that_is_not_created_says_that_its_feedback_is_not_valid() {
    alone(|folder| {
        let held = Held::new(folder);
        let stale = vk::PipelineCreationFeedback { flags: vk::PipelineCreationFeedbackFlags::VALID, duration: 7 };
        let mut feedback = [[stale; 2]; 2];
        let mut chains = feedback.each_mut().map(|[pipeline, stage]| {
            let info = vk::PipelineCreationFeedbackCreateInfo::default().pipeline_creation_feedback(pipeline);
            info.pipeline_stage_creation_feedbacks(std::slice::from_mut(stage))
        });
        let info = held.app.compute(held.app.stage(&held.guest));
        let info = info.flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED | Flags::EARLY_RETURN_ON_FAILURE);
        let infos = chains.each_mut().map(|chain| info.push_next(chain));
        assert_eq!(held.app.compute_pipelines(&infos).1, vk::Result::PIPELINE_COMPILE_REQUIRED);
        assert!(feedback.as_flattened().iter().all(|written| written.flags.is_empty()));
    });
}

/// Waits, without asking the layer, until it has logged `count` translations, and gives their shaders' names.
fn first_translated(folder: &Path, count: usize) -> Vec<String> {
    while logged(folder, "micros=").len() < count {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let name = |line: &String| line.split_once("hash=").unwrap().1.split(' ').next().unwrap().to_owned();
    logged(folder, "micros=")[..count].iter().map(name).collect()
}

#[test]
fn a_shader_that_is_asked_for_moves_to_the_front_of_the_line() {
    alone(|folder| {
        let (mut held, guests) = (Held::new(folder), Vec::from_iter((0..6).map(Guest::counting_from)));
        let stages: Vec<_> = guests.iter().map(|guest| held.app.stage(guest)).collect();
        assert_eq!(held.app.status(&guests[3]).0, Pending);
        let info = held.app.compute(stages[5]).flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        assert_eq!(held.app.compute_pipelines(&[info]).1, vk::Result::PIPELINE_COMPILE_REQUIRED);
        held.release();
        assert_eq!(first_translated(folder, 7)[1..], [5, 3, 0, 1, 2, 4].map(|index| guests[index].hash()));
    });
}

#[test]
fn work_leaves_the_line_with_its_last_module_unless_a_pipeline_has_asked_for_it() {
    alone(|folder| {
        let (mut held, [dropped, shared, retried, last]) = (Held::new(folder), [1, 2, 3, 4].map(Guest::counting_from));
        let stages = [&dropped, &shared, &retried].map(|guest| held.app.stage(guest));
        let info = held.app.compute(stages[2]).flags(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
        assert_eq!(held.app.compute_pipelines(&[info]).1, vk::Result::PIPELINE_COMPILE_REQUIRED);
        held.app.module(&shared.payload);
        held.app.module(&last.payload);
        stages.iter().for_each(|stage| held.app.destroy_module(stage.module));
        held.app.destroy_module(held.module);
        held.release();
        assert_eq!(first_translated(folder, 4), [&held.guest, &retried, &shared, &last].map(Guest::hash));
        assert_eq!([&held.guest, &dropped].map(|guest| held.app.status(guest).0), [Ready, Unknown]);
        assert!(held.app.pipeline(&dropped).is_ok());
    });
}

#[test]
fn equal_payloads_are_translated_once() {
    alone(|folder| {
        let (app, good, bad) = (mock::app(), Guest::whole_wave(), Guest::untranslatable(0));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert!(app.pipeline(&good).is_ok() && app.pipeline(&bad).is_err()));
            }
        });
        assert_eq!((logged(folder, "translated").len(), logged(folder, "failed").len()), (1, 1));
        assert_eq!(app.take_errors().len(), 8, "each pipeline hears why it failed");
    });
}

#[test]
fn the_cache_forgets_but_a_module_does_not() {
    alone(|folder| {
        set("VKGUEST_CACHE_MB", "0");
        let (app, guest) = (mock::app(), Guest::counting_from(1));
        app.pipeline(&guest).unwrap();
        assert_eq!(app.status(&guest).0, Unknown);
        let info = app.compute(app.stage(&guest));
        assert!((0..3).all(|_| app.compute_pipelines(&[info]).1 == vk::Result::SUCCESS));
        assert_eq!((app.status(&guest).0, logged(folder, "translated").len()), (Ready, 2));
    });
}

#[test]
fn workers_start_as_they_are_needed_up_to_the_setting() {
    alone(|folder| {
        let held = Held::new(folder);
        (0..5).for_each(|number| _ = held.app.module(&Guest::counting_from(number).payload));
        assert_eq!(stress::workers(), 1);
    });
}

#[test]
fn output_is_the_same_across_runs_and_thread_counts() {
    let captures = ["compute/wave_reduce-aco", "compute/irreducible_branch", "graphics/lit-mesh-aco"];
    let captures = captures.map(|name| fixture(&format!("captures/{name}")));
    let [one, many] = ["1", "7"].map(|threads| {
        let outcome = Runner::default().validation(None).setting("VKGUEST_THREADS", threads).pass_folders(&captures);
        let paths = outcome.folder.path().join("dump").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let modules = paths.filter(|path| path.extension().unwrap() == "spv");
        std::collections::BTreeMap::from_iter(
            modules.map(|path| (path.file_name().unwrap().to_owned(), crate::read_words(&path))),
        )
    });
    assert!(one.len() == 4 && one == many);
}
