// What is added to the library: a gate before each rule and a view of the variables; and for the
// assisted engine, phases that run when they are told to.

#include "../shim.h"

#include <modsecurity/rule_marker.h>

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <utility>

// These two have twins in `assist.rs`.

struct Advice {
    uint32_t id = 0;
    size_t bit = SIZE_MAX;  // among those that are ruled out
    // A `Shortcut`, if the member of TX has a name.
    Bytes member{};
    uint16_t misses = 0, matches = 0;
    bool counts = false;
    const Header *constants = nullptr;
    size_t constant_count = 0;
    Bytes marker{};
};

struct Standing {
    bool is_on, blocks, reads_request_body, is_exempt;
    enum Processor : uint8_t { Unchosen, UrlEncoded, Multipart, Json, Xml } processor;
};

namespace {

using Transaction = msc::Transaction;

// A key that the library's scanner does not take in a `ctl` action is spelled there as `$` and
// hexadecimal digits. Decodes those of the removals that are not among the `done`.
template <typename Removals> void decode_keys(Removals &removals, size_t &done) {
    for (auto removal = removals.rbegin(); done < removals.size(); ++removal, ++done) {
        std::string &target = removal->second;
        const size_t mark = target.find(":$");
        if (mark == std::string::npos) continue;
        std::string decoded = target.substr(0, mark + 1);
        for (size_t i = mark + 2; i + 1 < target.size(); i += 2) {
            decoded += static_cast<char>(std::strtol(target.substr(i, 2).c_str(), nullptr, 16));
        }
        target = decoded;
    }
}

bool is_removed(msc::RuleWithActions &rule, Exchange &exchange) {
    const auto any = [](const auto &all, auto test) {
        return std::any_of(all.begin(), all.end(), test);
    };
    const auto has_tag = [&](const auto &tag) { return rule.containsTag(tag, &exchange); };
    const auto id = rule.m_ruleId;
    auto &directives = exchange.m_rules->m_exceptions;
    return exchange.is_exempt_from(rule) || directives.contains(id) ||
           any(directives.m_remove_rule_by_tag, has_tag) ||
           any(directives.m_remove_rule_by_msg,
               [&](const auto &message) { return rule.containsMsg(message, &exchange); }) ||
           any(exchange.m_ruleRemoveByTag, has_tag) ||
           any(exchange.m_ruleRemoveById, [&](int removed) { return removed == id; }) ||
           any(exchange.m_ruleRemoveByIdRange,
               [&](auto range) { return range.first <= id && id <= range.second; });
}

// Whether a `ctl` action has taken any member of TX from any rule.
bool has_lost_tx(const Exchange &exchange) {
    const auto has_tx = [](const auto &removals) {
        return std::any_of(removals.begin(), removals.end(),
                           [](const auto &it) { return it.second.compare(0, 2, "TX") == 0; });
    };
    return has_tx(exchange.m_ruleRemoveTargetById) || has_tx(exchange.m_ruleRemoveTargetByTag);
}

// Only a rule that runs can see MATCHED_VARS, and a miss clears most of them before one does.
void tell_matches(Exchange &exchange) {
    for (const auto &[name, digit] : exchange.untold_matches) {
        const std::string value(1, digit);
        const size_t offset = exchange.m_variableOffset;
        exchange.m_variableMatchedVar.set(value, offset);
        exchange.m_variableMatchedVarName.set(*name, offset);
        exchange.m_variableMatchedVars.set(*name, value, offset);
        exchange.m_variableMatchedVarsNames.set(*name, *name, offset);
    }
    exchange.untold_matches.clear();
}

// Applies the site's exclusions to a rule that is about to run, and takes back the last one's.
void admit(const msc::RuleWithActions &rule, Exchange &exchange) {
    exchange.forget_matches();
    if (exchange.exemptions == nullptr) return;
    for (; exchange.hidden > 0; exchange.hidden--, exchange.decoded_by_id--) {
        exchange.m_ruleRemoveTargetById.pop_front();
    }
    if (exchange.is_exempt_from(rule)) {
        exchange.m_skip_next = 1;
    } else {
        exchange.reached = &rule;
        exchange.hide_targets(exchange.exemptions, rule.m_ruleId, &exchange);
    }
}

// `Rule` takes other arguments in 3.0.9 than in 3.0.14.
constexpr bool NAMES_FILE_BY_POINTER =
    std::is_constructible_v<msc::RuleMarker, std::string, std::unique_ptr<std::string>, int>;
template <bool by_pointer = NAMES_FILE_BY_POINTER> auto no_file() {
    if constexpr (by_pointer) {
        return std::make_unique<std::string>();
    } else {
        return std::string();
    }
}

// Stands before a rule. To the library it is a marker, which `skip` does not count.
//
// If the rule is ruled out, the gate does what the rule would have done in missing, and has the
// library skip it. Listing its id among the transaction's removed ones would cost a search for
// each rule, and would leave MATCHED_VARS as they were.
class Gate : public msc::RuleMarker {
public:
    Gate(msc::RuleWithActions &rule, const Advice &advice, bool has_encoded_keys)
        : RuleMarker("", no_file(), 0),
          rule(rule),
          has_encoded_keys(has_encoded_keys),
          bit(advice.bit),
          member(text(advice.member)),
          full_name("TX:" + member),
          misses(advice.misses),
          matches(advice.matches),
          counts(advice.counts) {
        for (size_t i = 0; i < advice.constant_count; i++) {
            constants.emplace_back(text(advice.constants[i].name), text(advice.constants[i].value));
        }
        if (advice.marker.length > 0) marker = std::make_shared<std::string>(text(advice.marker));
    }

    using RuleMarker::evaluate;
    bool evaluate(Transaction *transaction) override {
        auto &exchange = *static_cast<Exchange *>(transaction);
        if (has_encoded_keys) {
            decode_keys(exchange.m_ruleRemoveTargetById, exchange.decoded_by_id);
            decode_keys(exchange.m_ruleRemoveTargetByTag, exchange.decoded_by_tag);
        }

        const bool is_reached = !exchange.isInsideAMarker() && exchange.m_skip_next <= 0 &&
                                exchange.m_allowType == ALLOW_NOTHING;
        if (!is_reached) return true;
        if (is_ruled_out(exchange.ruled_out)) {
            miss(exchange);
        } else if (member.empty() || !take_shortcut(exchange)) {
            tell_matches(exchange);
            admit(rule, exchange);
        }
        return true;
    }

private:
    void miss(Exchange &exchange) const {
        exchange.m_skip_next = 1;
        if (exchange.m_variableMatchedVars.empty() && exchange.untold_matches.empty()) return;
        if (is_removed(rule, exchange)) return;
        exchange.untold_matches.clear();
        if (exchange.m_variableMatchedVars.empty()) return;
        exchange.m_variableMatchedVar.unset();
        exchange.m_variableMatchedVarName.unset();
        exchange.m_variableMatchedVars.unset();
        exchange.m_variableMatchedVarsNames.unset();
    }

    // Says whether the rule is dealt with.
    bool take_shortcut(Exchange &exchange) const {
        auto &tx = *exchange.m_collections.m_tx_collection;
        const auto value = tx.resolveFirst(member);
        const bool is_digit =
            value && value->size() == 1 && (*value)[0] >= '0' && (*value)[0] <= '9';
        if (value && !is_digit && !counts) return false;
        const char digit = counts ? (value ? '1' : '0') : (value ? (*value)[0] : '\0');
        const int state = 1 << (value ? digit - '0' : 10);
        if ((misses & state) != 0) {
            miss(exchange);
            return true;
        }
        if ((matches & state) == 0 || has_lost_tx(exchange) || is_removed(rule, exchange))
            return false;

        exchange.untold_matches.emplace_back(&full_name, digit);
        for (const auto &[name, constant] : constants) tx.storeOrUpdateFirst(name, constant);
        // On its way to a marker, the library passes over the rule without counting it.
        if (marker) {
            exchange.addMarker(marker);
        } else {
            exchange.m_skip_next = 1;
        }
        if (exchange.getRuleEngineState() == msc::RulesSet::EnabledRuleEngine) {
            exchange.m_it.status = 200;  // as `pass` does
        }
        return true;
    }

    bool is_ruled_out(const std::vector<size_t> &words) const {
        constexpr size_t BITS = 8 * sizeof(size_t);
        return bit / BITS < words.size() && (words[bit / BITS] >> bit % BITS & 1) != 0;
    }

    msc::RuleWithActions &rule;
    bool has_encoded_keys;
    size_t bit;
    std::string member, full_name;
    uint16_t misses, matches;
    bool counts;
    std::vector<std::pair<std::string, std::string>> constants;
    std::shared_ptr<std::string> marker;
};

template <typename Variable>
using ByName = std::unordered_map<std::string_view, Variable Transaction::*>;

// The names of arguments are the keys of their collections.
const ByName<msc::AnchoredSetVariable> COLLECTIONS = {
    {"ARGS", &Transaction::m_variableArgs},
    {"ARGS_GET", &Transaction::m_variableArgsGet},
    {"ARGS_GET_NAMES", &Transaction::m_variableArgsGet},
    {"ARGS_NAMES", &Transaction::m_variableArgs},
    {"ARGS_POST", &Transaction::m_variableArgsPost},
    {"ARGS_POST_NAMES", &Transaction::m_variableArgsPost},
    {"FILES", &Transaction::m_variableFiles},
    {"FILES_NAMES", &Transaction::m_variableFilesNames},
    {"FILES_SIZES", &Transaction::m_variableFilesSizes},
    {"MULTIPART_FILENAME", &Transaction::m_variableMultipartFileName},
    {"MULTIPART_NAME", &Transaction::m_variableMultipartName},
    {"MULTIPART_PART_HEADERS", &Transaction::m_variableMultipartPartHeaders},
    {"REQUEST_COOKIES", &Transaction::m_variableRequestCookies},
    {"REQUEST_COOKIES_NAMES", &Transaction::m_variableRequestCookiesNames},
    {"REQUEST_HEADERS", &Transaction::m_variableRequestHeaders},
    {"REQUEST_HEADERS_NAMES", &Transaction::m_variableRequestHeadersNames},
    {"RESPONSE_HEADERS", &Transaction::m_variableResponseHeaders},
    {"RESPONSE_HEADERS_NAMES", &Transaction::m_variableResponseHeadersNames},
};

const ByName<msc::AnchoredVariable> SCALARS = {
    {"AUTH_TYPE", &Transaction::m_variableAuthType},
    {"FULL_REQUEST", &Transaction::m_variableFullRequest},
    {"INBOUND_DATA_ERROR", &Transaction::m_variableInboundDataError},
    {"MULTIPART_STRICT_ERROR", &Transaction::m_variableMultipartStrictError},
    {"MULTIPART_UNMATCHED_BOUNDARY", &Transaction::m_variableMultipartUnmatchedBoundary},
    {"OUTBOUND_DATA_ERROR", &Transaction::m_variableOutboundDataError},
    {"PATH_INFO", &Transaction::m_variablePathInfo},
    {"QUERY_STRING", &Transaction::m_variableQueryString},
    {"REQBODY_ERROR", &Transaction::m_variableReqbodyError},
    {"REQBODY_ERROR_MSG", &Transaction::m_variableReqbodyErrorMsg},
    {"REQBODY_PROCESSOR_ERROR", &Transaction::m_variableReqbodyProcessorError},
    {"REQBODY_PROCESSOR_ERROR_MSG", &Transaction::m_variableReqbodyProcessorErrorMsg},
    {"REQUEST_BASENAME", &Transaction::m_variableRequestBasename},
    {"REQUEST_BODY", &Transaction::m_variableRequestBody},
    {"REQUEST_FILENAME", &Transaction::m_variableRequestFilename},
    {"REQUEST_LINE", &Transaction::m_variableRequestLine},
    {"REQUEST_METHOD", &Transaction::m_variableRequestMethod},
    {"REQUEST_PROTOCOL", &Transaction::m_variableRequestProtocol},
    {"REQUEST_URI", &Transaction::m_variableRequestURI},
    {"REQUEST_URI_RAW", &Transaction::m_variableRequestURIRaw},
    {"RESPONSE_BODY", &Transaction::m_variableResponseBody},
    {"SERVER_NAME", &Transaction::m_variableServerName},
};

template <typename Variable>
Variable *find(const ByName<Variable> &table, Exchange &exchange, Bytes name) {
    const auto found = table.find({name.start, name.length});
    return found == table.end() ? nullptr : &(exchange.*found->second);
}

}  // namespace

extern "C" {

// A chain counts as one rule.
size_t weir_msc_rule_count(Rules *rules) noexcept {
    size_t count = 0;
    for (int phase = 0; phase < msc::Phases::NUMBER_OF_PHASES; phase++) {
        for (const auto &member : rules->set.m_rulesSetPhases[phase]->m_rules) {
            count += !member->isMarker();
        }
    }
    return count;
}

bool weir_msc_add_gates(Rules *rules, const Advice *advice, size_t count,
                        bool has_encoded_keys) noexcept {
    try {
        std::unordered_map<int64_t, Advice> by_id;
        for (size_t i = 0; i < count; i++) by_id[advice[i].id] = advice[i];
        for (int phase = 0; phase < msc::Phases::NUMBER_OF_PHASES; phase++) {
            auto &list = rules->set.m_rulesSetPhases[phase]->m_rules;
            std::vector<std::shared_ptr<msc::Rule>> gated;
            for (const auto &member : list) {
                if (auto *rule = dynamic_cast<msc::RuleWithActions *>(member.get())) {
                    const Advice &own = by_id[rule->m_ruleId];
                    gated.push_back(std::make_shared<Gate>(*rule, own, has_encoded_keys));
                }
                gated.push_back(member);
            }
            list = std::move(gated);
        }
        return true;
    } catch (...) {
        return false;
    }
}

bool weir_msc_rule_out(Exchange *exchange, const size_t *words, size_t count) noexcept {
    try {
        exchange->ruled_out.assign(words, words + count);
        return true;
    } catch (...) {
        return false;
    }
}

// Runs a phase that was deferred. `phase` is SecLang's number, from 1 to 4.
Step weir_msc_run_phase(Exchange *exchange, int phase) noexcept {
    static constexpr int PHASES[] = {msc::RequestHeadersPhase, msc::RequestBodyPhase,
                                     msc::ResponseHeadersPhase, msc::ResponseBodyPhase};
    return exchange->step([&] { exchange->m_rules->evaluate(PHASES[phase - 1], exchange); });
}

Standing weir_msc_standing(const Exchange *exchange) noexcept {
    const auto processor = [&] {
        if (exchange->m_requestBodyProcessor == Transaction::XMLRequestBody) return Standing::Xml;
        if (exchange->m_requestBodyProcessor == Transaction::JSONRequestBody) return Standing::Json;
        switch (exchange->m_requestBodyType) {
            case Transaction::MultiPartRequestBody:
                return Standing::Multipart;
            case Transaction::WWWFormUrlEncoded:
                return Standing::UrlEncoded;
            default:
                return Standing::Unchosen;
        }
    };
    int access = exchange->m_requestBodyAccess;
    if (access == msc::RulesSet::PropertyNotSetConfigBoolean) {
        access = exchange->m_rules->m_secRequestBodyAccess;
    }
    return {exchange->is_on(), exchange->getRuleEngineState() == msc::RulesSet::EnabledRuleEngine,
            exchange->is_on() && access != msc::RulesSet::FalseConfigBoolean,
            exchange->m_allowType == ALLOW_REQUEST || exchange->m_allowType == ALLOW_TRANSACTION,
            processor()};
}

// Lists the keys and values of a variable, until the next call. Null if it cannot be read.
const Header *weir_msc_values(Exchange *exchange, Bytes name, size_t *count) noexcept {
    try {
        auto &listed = exchange->listed;
        listed.clear();
        listed.reserve(1);
        if (const auto *collection = find(COLLECTIONS, *exchange, name)) {
            for (const auto &[key, member] : *collection) {
                listed.push_back({view(key), view(member->getValue())});
            }
        } else if (const auto *scalar = find(SCALARS, *exchange, name)) {
            listed.push_back({{}, view(scalar->m_value)});
        } else {
            return nullptr;
        }
        *count = listed.size();
        return listed.data();
    } catch (...) {
        return nullptr;
    }
}

// Sets a single value, or adds a member to a collection.
bool weir_msc_set(Exchange *exchange, Bytes name, Bytes key, Bytes value) noexcept {
    try {
        if (auto *collection = find(COLLECTIONS, *exchange, name)) {
            collection->set(text(key), text(value), 0);
        } else if (auto *scalar = find(SCALARS, *exchange, name)) {
            scalar->set(text(value), 0);
        } else {
            return false;
        }
        return true;
    } catch (...) {
        return false;
    }
}

}  // extern "C"
