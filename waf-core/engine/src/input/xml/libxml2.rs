//! A thin binding to the distribution's libxml2: parse a document, select nodes, read their text.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{NonNull, null, null_mut};
use std::sync::Once;

use crate::input::limits::{Budget, Overspent};

// The leading fields of libxml2's public structures, as far as they are read here.

#[repr(C)]
struct Parser {
    sax: *mut c_void,
    user_data: *mut c_void,
    document: *mut Node,
    well_formed: c_int,
}

/// Documents, attributes and entities start like nodes, up to `document`.
#[repr(C)]
struct Node {
    private: *mut c_void,
    kind: c_int,
    name: *const c_char,
    children: *mut Node,
    last: *mut Node,
    parent: *mut Node,
    next: *mut Node,
    previous: *mut Node,
    document: *mut Node,
    namespace: *mut c_void,
    content: *const c_char,
    attributes: *mut Node,
}

#[repr(C)]
struct Selection {
    kind: c_int,
    nodes: *mut NodeSet,
}

#[repr(C)]
struct NodeSet {
    length: c_int,
    capacity: c_int,
    nodes: *mut *mut Node,
}

const ELEMENT: c_int = 1;
const ATTRIBUTE: c_int = 2;
const TEXT: c_int = 3;
const CDATA: c_int = 4;
const ENTITY_REFERENCE: c_int = 5;

/// The only option given. Without those that substitute entities, load a DTD or validate,
/// libxml2 opens nothing that a document names.
const NO_NETWORK: c_int = 1 << 11;

#[link(name = "xml2")]
unsafe extern "C" {
    static xmlFree: unsafe extern "C" fn(*mut c_void);

    fn xmlInitParser();
    fn __xmlGenericError() -> *mut *const c_void;
    fn __xmlStructuredError() -> *mut *const c_void;

    fn xmlCreatePushParserCtxt(
        sax: *mut c_void,
        user_data: *mut c_void,
        chunk: *const u8,
        size: c_int,
        filename: *const c_char,
    ) -> *mut Parser;
    fn xmlCtxtUseOptions(parser: *mut Parser, options: c_int) -> c_int;
    fn xmlParseChunk(parser: *mut Parser, chunk: *const u8, size: c_int, last: c_int) -> c_int;
    fn xmlFreeParserCtxt(parser: *mut Parser);
    fn xmlFreeDoc(document: *mut Node);
    fn xmlGetIntSubset(document: *const Node) -> *mut c_void;
    fn xmlGetDocEntity(document: *const Node, name: *const c_char) -> *mut Node;
    fn xmlNodeGetContent(node: *const Node) -> *mut c_char;

    fn xmlXPathCompile(expression: *const c_char) -> *mut c_void;
    fn xmlXPathFreeCompExpr(compiled: *mut c_void);
    fn xmlXPathNewContext(document: *mut Node) -> *mut c_void;
    fn xmlXPathFreeContext(context: *mut c_void);
    fn xmlXPathRegisterNs(context: *mut c_void, prefix: *const c_char, uri: *const c_char)
    -> c_int;
    fn xmlXPathEvalExpression(expression: *const c_char, context: *mut c_void) -> *mut Selection;
    fn xmlXPathFreeObject(selection: *mut Selection);
}

/// While it lives, libxml2 prints nothing on this thread. Its handlers are then put back, so
/// that libmodsecurity finds them as it left them.
struct Silence([(*mut *const c_void, *const c_void); 2]);

impl Silence {
    fn new() -> Self {
        extern "C" fn ignore(_context: *mut c_void, _error: *const c_void) {}
        static INITIALISE: Once = Once::new();

        // SAFETY: initialising is idempotent. The two functions give this thread's own handler
        // slots, and under the C calling convention `ignore` may be called with further arguments.
        unsafe {
            INITIALISE.call_once(|| xmlInitParser());
            let slots = [__xmlGenericError(), __xmlStructuredError()];
            Self(slots.map(|slot| (slot, slot.replace(ignore as *const c_void))))
        }
    }
}

impl Drop for Silence {
    fn drop(&mut self) {
        for (slot, handler) in self.0 {
            // SAFETY: the slot lasts as long as the thread, which `self` cannot leave.
            unsafe { slot.write(handler) };
        }
    }
}

/// Whether `expression` is valid XPath.
pub fn compiles(expression: &CStr) -> bool {
    let _silence = Silence::new();
    // SAFETY: the expression is a C string, and the result, null or not, is freed once.
    unsafe {
        let compiled = xmlXPathCompile(expression.as_ptr());
        xmlXPathFreeCompExpr(compiled);
        !compiled.is_null()
    }
}

/// The tree of a document, up to its first error.
pub struct Document(NonNull<Node>);

impl Document {
    /// Parses `text` with the calls that libmodsecurity makes, and tells whether it is well formed.
    /// If it is `truncated`, ending early does not count against it.
    pub fn parse(text: &[u8], truncated: bool) -> (Option<Self>, bool) {
        let Ok(size) = c_int::try_from(text.len()) else { return (None, false) };
        let _silence = Silence::new();
        // SAFETY: the parser copies `text`, and is used only between its creation and its
        // release, which leaves the document to us.
        unsafe {
            let name = c"body.xml".as_ptr();
            let parser = xmlCreatePushParserCtxt(null_mut(), null_mut(), text.as_ptr(), size, name);
            if parser.is_null() {
                return (None, false);
            }
            xmlCtxtUseOptions(parser, NO_NETWORK);
            xmlParseChunk(parser, null(), 0, c_int::from(!truncated));
            let well_formed = (*parser).well_formed == 1;
            if truncated {
                // Brings out the text that the parser held back while it waited for more.
                xmlParseChunk(parser, null(), 0, 1);
            }
            let document = NonNull::new((*parser).document).map(Self);
            xmlFreeParserCtxt(parser);
            (document, well_formed)
        }
    }

    /// Spends the size that the document has with its entities expanded, without expanding them.
    pub fn weigh(&self, budget: &mut Budget) -> Result<(), Overspent> {
        let document = self.0.as_ptr();
        // SAFETY: every pointer followed is null or belongs to the live document, and a field
        // past the common start is read only from a kind of node that has it.
        unsafe {
            if xmlGetIntSubset(document).is_null() {
                return Ok(());
            }
            let mut lists = vec![(*document).children];
            while let Some(node) = lists.pop() {
                if node.is_null() {
                    continue;
                }
                budget.spend(1)?;
                lists.push((*node).next);
                match (*node).kind {
                    ELEMENT => lists.extend([(*node).children, (*node).attributes]),
                    ATTRIBUTE => lists.push((*node).children),
                    TEXT | CDATA if !(*node).content.is_null() => {
                        budget.spend(CStr::from_ptr((*node).content).count_bytes())?;
                    }
                    ENTITY_REFERENCE => {
                        budget.spend(CStr::from_ptr((*node).name).count_bytes())?;
                        let entity = xmlGetDocEntity(document, (*node).name);
                        if !entity.is_null() {
                            lists.push((*entity).children);
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Hands `each` the text of every node that `expression` selects. One that fails, or that
    /// gives something other than nodes, selects none.
    pub fn select<'a, E>(
        &self,
        expression: &CStr,
        mut namespaces: impl Iterator<Item = (&'a CStr, &'a CStr)>,
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let _silence = Silence::new();
        // SAFETY: the strings are C strings and the document is alive. The context, the selection
        // and each text are checked for null, and freed once, after their last use.
        unsafe {
            let context = xmlXPathNewContext(self.0.as_ptr());
            let ready = !context.is_null()
                && namespaces.all(|(prefix, uri)| {
                    xmlXPathRegisterNs(context, prefix.as_ptr(), uri.as_ptr()) == 0
                });
            let selection = if ready {
                xmlXPathEvalExpression(expression.as_ptr(), context)
            } else {
                null_mut()
            };
            let set = selection.as_ref().and_then(|selection| selection.nodes.as_ref());
            let result = set.map_or(Ok(()), |set| {
                (0..set.length as usize).try_for_each(|index| {
                    let text = xmlNodeGetContent(*set.nodes.add(index));
                    if text.is_null() {
                        return Ok(());
                    }
                    let result = each(CStr::from_ptr(text).to_bytes());
                    xmlFree(text.cast());
                    result
                })
            });
            xmlXPathFreeObject(selection);
            xmlXPathFreeContext(context);
            result
        }
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        // SAFETY: the document is ours, and nothing that points into it outlives a method call.
        unsafe { xmlFreeDoc(self.0.as_ptr()) };
    }
}
