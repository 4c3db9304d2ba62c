//! Applies the directives that are not about rules.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use weir_seclang::{
    Action, AuditEngine, Control, Diagnostic, Directive, Document, EngineMode, Located,
    NumberSetting, PathSetting, Position, Setting, SwitchSetting, TextSetting, locate,
};

use super::Config;
use super::compile::actions_of;
use crate::operator::geo::GeoDatabase;
use crate::transform::{Transformer, UnicodeMap};
use crate::{Deviations, Settings};

/// Reads the settings, of which the last one counts. Those that the core cannot honour are
/// added to `beyond_core`.
pub fn read(
    document: &Document,
    undone: Deviations,
    beyond_core: &mut Vec<Diagnostic>,
) -> Result<Config, Diagnostic> {
    let mut config = Config {
        // Without SecRuleEngine, libmodsecurity evaluates and never blocks.
        mode: EngineMode::DetectionOnly,
        request_body_access: true,
        response_body_access: false,
        settings: Arc::new(Settings { undone, ..Settings::default() }),
        transformer: Transformer { unicode_map: None, undone },
        geo: None,
        app: Vec::new(),
        blocklist_key: None,
        collection_timeout: None,
        library_match_limit: None,
    };
    let mut library = LibraryFeatures::default();
    for directive in &document.directives {
        if let Directive::Setting(setting) = &directive.value {
            config.apply(setting, &directive.at)?;
            library.note(setting, &directive.at);
        }
        actions_of(directive).iter().for_each(|action| library.note_action(action));
    }
    beyond_core.extend(library.in_use());
    Ok(config)
}

impl Config {
    fn apply(&mut self, setting: &Setting, at: &Position) -> Result<(), Diagnostic> {
        let settings = Arc::make_mut(&mut self.settings);
        match *setting {
            Setting::RuleEngine(mode) => self.mode = mode,
            Setting::Switch(SwitchSetting::RequestBodyAccess, on) => self.request_body_access = on,
            Setting::Switch(SwitchSetting::ResponseBodyAccess, on) => {
                self.response_body_access = on
            }
            Setting::Number(name, value) => {
                // To libmodsecurity, a body limit of 0 is no limit.
                let limit = Some(value).filter(|&value| value > 0);
                let small = u32::try_from(value).unwrap_or(u32::MAX);
                match name {
                    NumberSetting::ArgumentsLimit => settings.arguments_limit = Some(value),
                    NumberSetting::RequestBodyJsonDepthLimit => {
                        settings.json_depth_limit = Some(value);
                    }
                    NumberSetting::RequestBodyLimit => settings.request_body.size = limit,
                    NumberSetting::RequestBodyNoFilesLimit => {
                        settings.request_body_no_files_limit = Some(value);
                    }
                    NumberSetting::ResponseBodyLimit => settings.response_body.size = limit,
                    NumberSetting::CollectionTimeout => self.collection_timeout = Some(small),
                    NumberSetting::PcreMatchLimit => self.library_match_limit = Some(small),
                    _ => {}
                }
            }
            Setting::RequestBodyLimitAction(action) => settings.request_body.action = Some(action),
            Setting::ResponseBodyLimitAction(action) => {
                settings.response_body.action = Some(action)
            }
            Setting::ResponseBodyMimeType(ref types) => {
                settings.response_body_types.get_or_insert_default().extend_from_slice(types);
            }
            Setting::ResponseBodyMimeTypesClear => settings.response_body_types = Some(Vec::new()),
            Setting::ArgumentSeparator(separator) => settings.argument_separator = separator,
            Setting::Text(TextSetting::WebAppId, ref app) => self.app.clone_from(app),
            Setting::Text(TextSetting::HttpBlKey, ref key) => {
                self.blocklist_key = Some(key.clone())
            }
            Setting::Path(PathSetting::GeoLookupDb, ref path) if !is_legacy_geo(path, at) => {
                let database = GeoDatabase::open(&locate(path, at));
                self.geo = Some(database.map_err(|error| at.report(error))?);
            }
            Setting::UnicodeMapFile(ref path, code_page) => {
                let map = UnicodeMap::parse(&read_file(&locate(path, at), at)?, code_page);
                self.transformer.unicode_map = Some(map.map_err(|error| at.report(error))?);
            }
            // The rest either configure the features below, or do nothing in libmodsecurity.
            _ => {}
        }
        Ok(())
    }
}

fn is_legacy_geo(path: &Path, at: &Position) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dat")) && locate(path, at).is_file()
}

/// Reads a file that a directive at `at` names.
pub fn read_file(path: &Path, at: &Position) -> Result<Vec<u8>, Diagnostic> {
    fs::read(path).map_err(|error| at.report(format!("cannot read {}: {error}", path.display())))
}

/// Where each feature that only libmodsecurity has was last turned on.
#[derive(Default)]
struct LibraryFeatures {
    audit: Option<Diagnostic>,
    audit_by_rule: Option<Diagnostic>,
    has_audit_log: bool,
    debug: Option<Diagnostic>,
    has_debug_log: bool,
    kept_uploads: Option<Diagnostic>,
    file_limit: Option<Diagnostic>,
    saves_uploads: bool,
    external_entities: Option<Diagnostic>,
    legacy_geo: Option<Diagnostic>,
}

impl LibraryFeatures {
    fn note(&mut self, setting: &Setting, at: &Position) {
        let needs = |on: bool, message: &str| on.then(|| at.report(message));
        match *setting {
            Setting::AuditEngine(engine) => {
                self.audit =
                    needs(engine != AuditEngine::Off, "SecAuditEngine writes an audit log");
            }
            Setting::Path(PathSetting::AuditLog | PathSetting::AuditLogStorageDir, _) => {
                self.has_audit_log = true;
            }
            Setting::Number(NumberSetting::DebugLogLevel, level) => {
                self.debug = needs(level > 0, "SecDebugLogLevel writes the library's debug log");
            }
            Setting::Path(PathSetting::DebugLog, _) => self.has_debug_log = true,
            Setting::Switch(SwitchSetting::UploadKeepFiles, on) => {
                self.kept_uploads = needs(on, "SecUploadKeepFiles needs uploads saved to disk");
            }
            Setting::Switch(SwitchSetting::TmpSaveUploadedFiles, on) => self.saves_uploads = on,
            Setting::Number(NumberSetting::UploadFileLimit, most) => {
                self.file_limit =
                    needs(most > 0, "SecUploadFileLimit counts uploads saved to disk");
            }
            Setting::Switch(SwitchSetting::XmlExternalEntity, on) => {
                self.external_entities = needs(on, "SecXmlExternalEntity loads external entities");
            }
            Setting::Path(PathSetting::GeoLookupDb, ref path) => {
                let message = "SecGeoLookupDb reads a legacy GeoIP database";
                self.legacy_geo = needs(is_legacy_geo(path, at), message);
            }
            _ => {}
        }
    }

    fn note_action(&mut self, action: &Located<Action>) {
        if let Action::Control(Control::AuditEngine(engine)) = action.value
            && engine != AuditEngine::Off
        {
            self.audit_by_rule = Some(action.at.report("ctl:auditEngine writes an audit log"));
        }
    }

    fn in_use(self) -> impl Iterator<Item = Diagnostic> {
        let audit = self.audit.or(self.audit_by_rule).filter(|_| self.has_audit_log);
        let debug = self.debug.filter(|_| self.has_debug_log);
        let file_limit = self.file_limit.filter(|_| self.saves_uploads);
        [audit, debug, self.kept_uploads, file_limit, self.external_entities, self.legacy_geo]
            .into_iter()
            .flatten()
    }
}
