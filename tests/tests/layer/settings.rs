//! The settings that help with debugging: the log, dumps and replacements.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use vkguest_tests::{Runner, load_fixture};

use crate::guest::{Guest, ordinary_compute};
use crate::tool::vkguest;
use crate::{alone, assert_says, ends_with, logged, mock, read_words, set};

/// The extensions of the files that were dumped for `guest`.
fn dumped(folder: &Path, guest: &Guest) -> String {
    let names = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let kinds: BTreeSet<_> = names.filter_map(|name| Some(name.strip_prefix(&guest.hash())?.to_owned())).collect();
    kinds.into_iter().collect()
}

#[test]
fn a_dump_has_each_form_of_a_shader_and_the_tool_makes_the_same_code_from_it() {
    alone(|folder| {
        let (dump, guest) = (folder.join("not/there/yet"), Guest::whole_wave());
        set("VKGUEST_DUMP_DIR", &dump);
        set("VKGUEST_OPTIMISE", "0");
        let code = mock::code(mock::app().pipeline(&guest).unwrap());
        let file = |kind| dump.join(guest.hash()).with_extension(kind);
        assert_eq!(dumped(&dump, &guest), ".glsl.ir.json.payload.s.spv.sums");
        assert!(read_words(&file("payload")) == guest.payload && read_words(&file("spv")) == code);
        assert_says(&fs::read_to_string(file("s")).unwrap(), &["s_bcnt1_i32_b64"]);
        assert_says(&fs::read_to_string(file("ir")).unwrap(), &["whole-wave"]);

        ends_with(0, vkguest().arg("translate").arg(file("payload")).arg("-o").arg(folder.join("again.spv")));
        assert!(read_words(&folder.join("again.spv")) == code);
    });
}

#[test]
fn a_dumped_payload_reproduces_its_failure() {
    alone(|folder| {
        set("VKGUEST_DUMP_DIR", folder);
        set("VKGUEST_DISABLE_FEATURES", "shaderFloat64");
        let app = mock::app();
        // All but the first would translate for the default device.
        for guest in [Guest::untranslatable(0), Guest::doubles(), Guest::with_much_lds()] {
            assert!(app.pipeline(&guest).is_err());
            let file = |kind| folder.join(guest.hash()).with_extension(kind);
            let cause = fs::read_to_string(file("error")).unwrap();
            assert_says(&app.take_errors()[0], &[cause.trim()]);
            assert_says(&ends_with(1, vkguest().arg("translate").arg(file("payload"))), &[&cause]);
        }

        assert!(app.pipeline(&Guest::doubles().damaged()).is_err());
        let error = app.take_errors().remove(0);
        let (name, cause) = error.strip_prefix("shader ").unwrap().split_once(": ").unwrap();
        assert_says(
            &ends_with(1, vkguest().arg("translate").arg(folder.join(name).with_extension("payload"))),
            &[cause],
        );
    });
}

#[test]
fn a_replacement_stands_in_even_for_a_failure_and_is_not_dumped_over() {
    alone(|folder| {
        set("VKGUEST_REPLACE_DIR", folder);
        set("VKGUEST_DUMP_DIR", folder.join("../").join(folder.file_name().unwrap()));
        let (app, ordinary) = (mock::app(), ordinary_compute());
        for guest in [Guest::counting_from(1), Guest::untranslatable(0)] {
            let path = folder.join(guest.hash()).with_extension("spv");
            fs::write(&path, bytemuck::cast_slice(&ordinary)).unwrap();
            assert!(mock::code(app.pipeline(&guest).unwrap()) == ordinary && read_words(&path) == ordinary);
        }
        assert!(mock::code(app.pipeline(&Guest::counting_from(0xbeef)).unwrap()).contains(&0xbeef));
        assert_eq!(logged(folder, "replaced").len(), 2);
    });
}

#[test]
fn a_dump_renews_its_own_files_and_keeps_those_that_were_edited() {
    alone(|folder| {
        let guest = Guest::doubles();
        let file = |kind| folder.join(guest.hash()).with_extension(kind);
        let text = |kind| fs::read_to_string(file(kind)).unwrap();
        set("VKGUEST_DUMP_DIR", folder);
        set("VKGUEST_DISABLE_FEATURES", "shaderFloat64");
        let app = mock::app();
        assert!(app.pipeline(&guest).is_err() && app.take_errors().len() == 1 && file("error").exists());
        drop(app);

        set("VKGUEST_DISABLE_FEATURES", "");
        mock::app().pipeline(&guest).unwrap();
        assert!(!file("error").exists() && text("json").contains("shaderFloat64"));
        let original = text("glsl");
        fs::write(file("glsl"), "an evening's work").unwrap();
        mock::app().pipeline(&guest).unwrap();
        assert_eq!([text("glsl"), text("new.glsl")], ["an evening's work", &original]);
    });
}

#[test]
fn a_dumped_translation_is_no_replacement() {
    alone(|folder| {
        let guest = Guest::counting_from(1);
        set("VKGUEST_DUMP_DIR", folder);
        set("VKGUEST_REPLACE_DIR", folder);
        let first = mock::code(mock::app().pipeline(&guest).unwrap());
        set("VKGUEST_EXACT_WAVES", "1");
        let second = mock::code(mock::app().pipeline(&guest).unwrap());
        assert!(first != second && read_words(&folder.join(guest.hash()).with_extension("spv")) == second);
        assert!(logged(folder, "replaced").is_empty());
    });
}

#[test]
fn a_replacement_that_is_not_spirv_fails_its_pipeline_by_name() {
    alone(|folder| {
        set("VKGUEST_REPLACE_DIR", folder);
        let (app, guest) = (mock::app(), Guest::counting_from(1));
        fs::write(folder.join(guest.hash()).with_extension("spv"), "#version 450").unwrap();
        assert!(app.pipeline(&guest).is_err());
        assert_says(&app.take_errors()[0], &["cannot read the replacement", &format!("{}.spv", guest.hash())]);
    });
}

#[test]
fn the_log_filter_picks_what_is_written() {
    alone(|folder| {
        for (filter, translations, errors) in
            [("off", 0, 0), ("", 0, 1), ("verbose", 0, 1), ("vkguest_layer=debug", 1, 1)]
        {
            fs::write(folder.join("log"), "").unwrap();
            set("VKGUEST_LOG", filter);
            let app = mock::app();
            assert!(app.pipeline(&Guest::counting_from(1)).is_ok() && app.pipeline(&Guest::untranslatable(0)).is_err());
            assert_eq!(app.take_errors().len(), 1, "the messenger hears of it whatever the filter");
            assert_eq!(
                (logged(folder, "translated").len(), logged(folder, "ERROR").len()),
                (translations, errors),
                "{filter}"
            );
        }
    });
}

#[test]
fn a_setting_can_keep_every_wave_together() {
    alone(|folder| {
        set("VKGUEST_EXACT_WAVES", "1");
        mock::app().pipeline(&Guest::counting_from(1)).unwrap();
        assert_says(&logged(folder, "translated")[0], &["lowering=whole-wave"]);
    });
}

#[test]
fn bad_settings_and_unwritable_folders_give_one_warning_each_and_the_run_goes_on() {
    // No one can make a file under a file, not even root.
    let file = tempfile::NamedTempFile::new().unwrap();
    let nowhere = file.path().join("below").into_os_string().into_string().unwrap();
    let settings = [
        ("VKGUEST_DUMP_DIR", &*nowhere),
        ("VKGUEST_LOG_FILE", &nowhere),
        ("VKGUEST_REPLACE_DIR", &nowhere),
        ("VKGUEST_THREADS", "-1"),
        ("VKGUEST_CACHE_MB", "lots"),
        ("VKGUEST_OPTIMISE", "yes"),
        ("VKGUEST_DISABLE_FEATURES", "shaderFloat128"),
    ];
    let runner =
        settings.iter().fold(Runner::default().validation(None), |runner, (name, value)| runner.setting(name, value));
    let log = runner.pass(&load_fixture("captures/compute/carry_chain")).log;
    for (name, _) in settings {
        assert_eq!(log.lines().filter(|line| line.contains("WARN") && line.contains(name)).count(), 1, "{name}\n{log}");
    }
}
