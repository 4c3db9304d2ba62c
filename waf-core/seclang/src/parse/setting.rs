//! The directives that configure the engine.

use strum::IntoEnumIterator;

use super::directive::{self, expect};
use super::text::Text;
use super::{Result, action};
use crate::{NumberSetting, PathSetting, Setting, SwitchSetting, TextSetting};

const NAMES: &str = "ArgumentSeparator AuditEngine AuditLogFormat AuditLogType \
    RemoteRulesFailAction RequestBodyLimitAction ResponseBodyLimitAction ResponseBodyMimeType \
    ResponseBodyMimeTypesClear RuleEngine UnicodeMapFile";
const OBSOLETE: &str = "cachetransformations chrootdir connreadstatelimit connwritestatelimit \
    cookiev0separator gsblookupdb guardianlog hashkey hashmethodpm hashmethodrx hashparam \
    requestbodyinmemorylimit ruleperftime sensorid serversignature streaminbodyinspection \
    streamoutbodyinspection";

pub fn parse(name: Text<'_>, arguments: &[Text<'_>]) -> Result<Setting> {
    let lower = name.lowercase();
    let bare = lower.strip_prefix("sec").unwrap_or_default();
    let value = || expect(name, arguments, "one value").map(|[value]| value);
    if let Ok(switch) = bare.parse::<SwitchSetting>() {
        let on = value()?.switch()?;
        return if on && switch.is_obsolete() {
            Err(name.obsolete())
        } else {
            Ok(Setting::Switch(switch, on))
        };
    } else if let Ok(number) = bare.parse() {
        return match (number, value()?.number()?) {
            (NumberSetting::CookieFormat, 1..) => {
                Err(value()?.error("the only cookie format is 0"))
            }
            (_, value) => Ok(Setting::Number(number, value)),
        };
    } else if let Ok(text) = bare.parse() {
        let value = value()?;
        if text == TextSetting::AuditLogParts && !action::are_audit_parts(value.bytes()) {
            return Err(value.error(format!("expected letters from A to K and Z, found `{value}`")));
        }
        return Ok(Setting::Text(text, value.unescape(b"\"")));
    } else if let Ok(path) = bare.parse() {
        return Ok(Setting::Path(path, value()?.path()));
    }

    Ok(match bare {
        "argumentseparator" => match value()?.bytes() {
            &[separator] => Setting::ArgumentSeparator(separator),
            _ => return Err(value()?.error("the separator must be one character")),
        },
        "auditengine" => Setting::AuditEngine(value()?.choice()?),
        "auditlogformat" => Setting::AuditLogFormat(value()?.choice()?),
        "auditlogtype" => Setting::AuditLogType(value()?.choice()?),
        "remoterulesfailaction" => Setting::RemoteRulesFailAction(value()?.choice()?),
        "requestbodylimitaction" => Setting::RequestBodyLimitAction(value()?.choice()?),
        "responsebodylimitaction" => Setting::ResponseBodyLimitAction(value()?.choice()?),
        "responsebodymimetype" => {
            let types =
                arguments.iter().flat_map(|word| word.bytes().split(|b| b" \t,".contains(b)));
            let types: Vec<_> = types.filter(|name| !name.is_empty()).map(<[u8]>::to_vec).collect();
            if types.is_empty() {
                return Err(name.error(format!("{name} needs at least one type")));
            }
            Setting::ResponseBodyMimeType(types)
        }
        "responsebodymimetypesclear" => {
            let [] = expect(name, arguments, "nothing")?;
            Setting::ResponseBodyMimeTypesClear
        }
        "ruleengine" => Setting::RuleEngine(value()?.choice()?),
        "unicodemapfile" => {
            let [file, code_page] = expect(name, arguments, "a file and a code page")?;
            Setting::UnicodeMapFile(file.path(), code_page.number()?)
        }
        _ if OBSOLETE.split(' ').any(|obsolete| obsolete == bare) => return Err(name.obsolete()),
        _ if lower.starts_with('<') => {
            return Err(name.error(format!("`{name}` is Apache's configuration, not SecLang")));
        }
        _ => return Err(name.unknown("directive", all_names())),
    })
}

fn all_names() -> impl Iterator<Item = String> {
    let settings = (NAMES.split(' ').map(str::to_owned))
        .chain(SwitchSetting::iter().map(|name| name.to_string()))
        .chain(NumberSetting::iter().map(|name| name.to_string()))
        .chain(TextSetting::iter().map(|name| name.to_string()))
        .chain(PathSetting::iter().map(|name| name.to_string()));
    settings.map(|name| format!("Sec{name}")).chain(directive::NAMES.split(' ').map(str::to_owned))
}
