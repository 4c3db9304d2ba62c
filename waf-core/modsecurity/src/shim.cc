// The C face of libmodsecurity that `shim.rs` binds.
//
// The library's own C API lets exceptions escape, and reports matches only as text in which a
// request can plant what looks like a rule id. Here every function is `noexcept`, and log entries
// are read from the library's objects. This file compiles against 3.0.9 and 3.0.14.

#include <modsecurity/actions/action.h>
#include <modsecurity/modsecurity.h>
#include <modsecurity/rule_message.h>
#include <modsecurity/rule_with_actions.h>
#include <modsecurity/rules_set.h>
#include <modsecurity/transaction.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace msc = modsecurity;

// These four have twins in `shim.rs`.

struct Bytes {
    const char *start;
    size_t length;
};

struct Header {
    Bytes name, value;
};

struct EntryView {
    int64_t rule;  // 0 if a limit intervened
    int severity;  // -1 if the rule has none
    Bytes message, data, target;
};

struct Step {
    enum Kind : int { Passed, Intervened, Threw } kind;
    int status;
    Bytes location;  // starts at null unless a rule redirects
};

struct Rules {
    msc::RulesSet set;
    std::string error;
};

namespace {

struct Entry {
    int64_t rule;
    int severity;
    std::string message, data, target;
};

std::string text(Bytes bytes) { return {bytes.start, bytes.length}; }
Bytes view(const std::string &text) { return {text.data(), text.size()}; }
const unsigned char *unsigned_start(Bytes bytes) {
    return reinterpret_cast<const unsigned char *>(bytes.start);
}

// `RuleMessage::m_rule` is a pointer in 3.0.9 and a reference in 3.0.14.
template <typename T> const T &pointee(T *pointer) { return *pointer; }
template <typename T> const T &pointee(const T &reference) { return reference; }

}  // namespace

struct Exchange : msc::Transaction {
    Exchange(msc::ModSecurity *library, msc::RulesSet *rules) : Transaction(library, rules, this) {}

    std::vector<Entry> entries;
    std::string location;
    msc::RuleWithActions *last_match = nullptr;
    bool request_body_full = false;
    bool response_body_full = false;

    bool is_on() const { return getRuleEngineState() != msc::RulesSet::DisabledRuleEngine; }

    void record(const msc::RuleWithActions &rule, std::string message, std::string data) {
        entries.push_back({rule.m_ruleId, rule.hasSeverity() ? rule.severity() : -1,
                           std::move(message), std::move(data), m_variableMatchedVarName.m_value});
    }

    void record(const msc::RuleMessage &message) {
        record(pointee(message.m_rule), message.m_message, message.m_data);
    }

    // The library never gives the log callback a rule that intervenes. It keeps that rule's
    // message, except under `nolog` and `multiMatch`. No rule has run since, so the macros still
    // expand to what they did.
    void record_intervention(const char *log) {
        if (last_match == nullptr) {
            entries.push_back({0, -1, log != nullptr ? log : "", "", ""});
        } else if (!m_rulesMessages.empty() && m_rulesMessages.back().m_isDisruptive) {
            record(m_rulesMessages.back());
        } else {
            record(*last_match, last_match->hasMsg() ? last_match->msg(this) : "",
                   last_match->hasLogData() ? last_match->logData(this) : "");
        }
    }

    // Calls into the library, then asks it whether to intervene.
    template <typename Call> Step step(Call call) noexcept {
        try {
            last_match = nullptr;
            call();
            msc::ModSecurityIntervention asked{};
            asked.status = 200;
            if (!intervention(&asked)) return {Step::Passed, 0, {}};

            using Owned = std::unique_ptr<char, void (*)(void *)>;
            const Owned log(asked.log, std::free), url(asked.url, std::free);
            record_intervention(log.get());
            if (!url) return {Step::Intervened, asked.status, {}};
            location = url.get();
            return {Step::Intervened, asked.status, view(location)};
        } catch (...) {
            return {Step::Threw, 0, {}};
        }
    }
};

namespace {

// A default action that only notes the rule it runs for. Default actions run on every full match,
// for a chain's first rule last, and a phase ends at the rule that intervenes. So after an
// intervention the last rule noted is its cause.
struct NoteMatch : msc::actions::Action {
    NoteMatch() : Action("noteMatch") {}

    using Action::evaluate;
    bool evaluate(msc::RuleWithActions *rule, msc::Transaction *transaction) override {
        static_cast<Exchange *>(transaction)->last_match = rule;
        return true;
    }
};

// One for each thread, because it holds the persistent collections, which 3.0.9 reads without a
// lock. It is never destroyed: its destructor shuts down libxml2 and libcurl for all their users.
msc::ModSecurity *library() {
    thread_local msc::ModSecurity *const instance = [] {
        static std::mutex initialising;
        const std::lock_guard<std::mutex> alone(initialising);
        auto *made = new msc::ModSecurity();
        made->setConnectorInformation("Weir");
        made->setServerLogCb(
            [](void *exchange, const void *message) {
                static_cast<Exchange *>(exchange)->record(
                    *static_cast<const msc::RuleMessage *>(message));
            },
            msc::RuleMessageLogProperty);
        return made;
    }();
    return instance;
}

}  // namespace

extern "C" {

// Such as "ModSecurity v3.0.14 (Linux)".
Bytes weir_msc_identity() noexcept {
    try {
        return view(library()->whoAmI());
    } catch (...) {
        return {};
    }
}

Rules *weir_msc_rules_new() noexcept {
    try {
        library();
        return new Rules();
    } catch (...) {
        return nullptr;
    }
}

bool weir_msc_rules_load(Rules *rules, Bytes path, Bytes *error) noexcept {
    try {
        try {
            if (rules->set.loadFromUri(text(path).c_str()) >= 0) {
                for (auto &actions : rules->set.m_defaultActions) {
                    actions.push_back(std::make_shared<NoteMatch>());
                }
                return true;
            }
            rules->error = rules->set.getParserError();
        } catch (const std::exception &exception) {
            rules->error = std::string("libmodsecurity failed while parsing: ") + exception.what();
        }
    } catch (...) {
        rules->error.clear();
    }
    *error = view(rules->error);
    return false;
}

void weir_msc_rules_free(Rules *rules) noexcept { delete rules; }

Exchange *weir_msc_exchange_new(Rules *rules) noexcept {
    try {
        return new Exchange(library(), &rules->set);
    } catch (...) {
        return nullptr;
    }
}

void weir_msc_exchange_free(Exchange *exchange) noexcept { delete exchange; }

Step weir_msc_connection(Exchange *exchange, Bytes client, uint16_t client_port, Bytes server,
                         uint16_t server_port) noexcept {
    return exchange->step([&] {
        exchange->processConnection(text(client).c_str(), client_port, text(server).c_str(),
                                    server_port);
    });
}

Step weir_msc_request_line(Exchange *exchange, Bytes method, Bytes uri, Bytes version) noexcept {
    return exchange->step([&] {
        exchange->processURI(text(uri).c_str(), text(method).c_str(), text(version).c_str());
    });
}

Step weir_msc_request_headers(Exchange *exchange, const Header *headers, size_t count) noexcept {
    return exchange->step([&] {
        for (size_t i = 0; i < count; i++) {
            exchange->addRequestHeader(text(headers[i].name), text(headers[i].value));
        }
        exchange->processRequestHeaders();
    });
}

bool weir_msc_wants_request_body(const Exchange *exchange) noexcept {
    return exchange->is_on() && !exchange->request_body_full;
}

Step weir_msc_request_body(Exchange *exchange, Bytes chunk) noexcept {
    return exchange->step([&] {
        exchange->request_body_full =
            !exchange->appendRequestBody(unsigned_start(chunk), chunk.length);
    });
}

Step weir_msc_request_end(Exchange *exchange) noexcept {
    return exchange->step([&] { exchange->processRequestBody(); });
}

bool weir_msc_may_inspect_response_body(const Exchange *exchange) noexcept {
    return exchange->is_on() &&
           exchange->m_rules->m_secResponseBodyAccess == msc::RulesSet::TrueConfigBoolean;
}

Step weir_msc_response_headers(Exchange *exchange, uint16_t status, Bytes version,
                               const Header *headers, size_t count) noexcept {
    return exchange->step([&] {
        for (size_t i = 0; i < count; i++) {
            exchange->addResponseHeader(text(headers[i].name), text(headers[i].value));
        }
        // The nginx connector spells the protocol with a space.
        exchange->processResponseHeaders(status, "HTTP " + text(version));
    });
}

bool weir_msc_wants_response_body(const Exchange *exchange) noexcept {
    const auto &types = exchange->m_rules->m_responseBodyTypeToBeInspected;
    return weir_msc_may_inspect_response_body(exchange) && !exchange->response_body_full &&
           (!types.m_set || types.m_value.count(exchange->m_variableResponseContentType.m_value));
}

Step weir_msc_response_body(Exchange *exchange, Bytes chunk) noexcept {
    return exchange->step([&] {
        exchange->response_body_full =
            !exchange->appendResponseBody(unsigned_start(chunk), chunk.length);
    });
}

Step weir_msc_response_end(Exchange *exchange) noexcept {
    return exchange->step([&] { exchange->processResponseBody(); });
}

// `status` is 0 if the client got none. Phase 5 cannot intervene, so the library is not asked.
Step weir_msc_finish(Exchange *exchange, uint16_t status) noexcept {
    try {
        if (status != 0) exchange->updateStatusCode(status);
        exchange->processLogging();
        return {Step::Passed, 0, {}};
    } catch (...) {
        return {Step::Threw, 0, {}};
    }
}

bool weir_msc_entry(const Exchange *exchange, size_t index, EntryView *out) noexcept {
    if (index >= exchange->entries.size()) return false;
    const Entry &entry = exchange->entries[index];
    *out = {entry.rule, entry.severity, view(entry.message), view(entry.data), view(entry.target)};
    return true;
}

}  // extern "C"
