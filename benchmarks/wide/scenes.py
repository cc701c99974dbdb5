"""The rows of the wide benchmark. Each scene starts in a folder with three tables.

`table.csv` is the small or the large one. `south.csv` and `west.csv` are always small.
"""

from benchmarks.wide import peers
from benchmarks.wide.peers import FIT, INSTANT, READ, READ_CALL, START
from benchmarks.wide.steps import Call, Command, Peer, Scene, Step

ALL, _PAGES = ".", "^/"

_DRAFT = "--label label --drop site"
_SIMULATE = "--label label --owner-column site --no-baselines --seed 0"
_SIMULATE_CALL = "label='label', owner_column='site', baselines=False, seed=0"
_ROOMY = "record_epsilon=99.0, max_validations=99"
_ALLOWS_GROUPS = """
    record_epsilon='none', presets=['balanced'], approval='auto', labels='hidden', pseudonyms=True
"""
_QUEUE = """
operator.train(mode='federated', no_noise=True, aggregation='plain', min_clients=1, wait=False)
"""
_DICTIONARY = "name,type,min,max,choices\nage,integer,18,110,\nlabel,category,,,no|yes\n"
_PLAN = "title='t'\ninvestigator='i'\npurpose='p'\nethics='e'\n[[analysis]]\nname='primary'\n"


def command(
    name: str, rest: str, peer: Peer = START, *, needed_by: str | None = None, **more: str
) -> Step:
    """A command, which `name` starts. What follows a comma there only tells rows apart."""
    return Step(name, Command(f"{name.partition(',')[0]} {rest}", **more), peer, needed_by)


def call(name: str, code: str, peer: Peer = INSTANT, *, needed_by: str | None = None) -> Step:
    return Step(f"{name}()", Call(code), peer, needed_by)


def page(path: str, peer: Peer = INSTANT) -> Step:
    name = path.replace("{joined}/", "")
    return Step(name, Call(f"browser.get(f'{path}?show=all').raise_for_status()"), peer)


def prepare(code: str, needed_by: str = ALL) -> Step:
    return Step("", Call(code), needed_by=needed_by)


def run(words: str, serves: str = "") -> Step:
    return Step("", Command(words, serves), needed_by=ALL)


def _other_owner(name: str) -> list[Step]:
    serve = f"input serve {name}.csv --one-row-per-person --home {name}"
    return [
        prepare(f"operator.invite('{name}'); study.join('{name}.invite', home='{name}')"),
        prepare(f"set_policy('{name}', approval='auto', {_ROOMY})"),
        run(serve, serves="Connected"),
    ]


_SCHEMA = prepare("study.infer_schema('south.csv', label='label', drop='site', out='schema.toml')")
_MODEL = prepare(f"study.simulate('south.csv', {_SIMULATE_CALL}).model.save('model.inpp')")
_FRAME = prepare("frame = pd.read_csv('table.csv'); coded = features(frame)")
_PEER = prepare("""
peer = boosted(pd.read_csv('table.csv', nrows=20_000))
Path('peer.pickle').write_bytes(pickle.dumps(peer))
""")
_OPERATOR = prepare("operator = study.Operator('c')")

FILES = Scene(
    [
        _SCHEMA,
        command("schema infer", f"table.csv {_DRAFT} --out draft.toml", READ),
        command("schema check", "table.csv --schema schema.toml", READ),
        command("preview", "table.csv --schema schema.toml --out preview", READ),
        _MODEL,
        _PEER,
        command("predict", "model.inpp table.csv --out predictions.csv", peers.PREDICT),
        command("evaluate", "model.inpp table.csv", peers.SCORE),
        _FRAME,
        call(
            "infer_schema",
            "study.infer_schema(frame, label='label', drop='site', out='draft.toml')",
            READ_CALL,
        ),
        call("preview", "study.preview(frame, schema='schema.toml')", READ_CALL),
        call("predict", "study.predict('model.inpp', frame).frame", peers.PREDICT_CALL),
        call("evaluate", "study.evaluate('model.inpp', frame)", peers.SCORE_CALL),
        call("load_model", "model = study.load_model('model.inpp')", needed_by=ALL),
        call("model.predict_proba", "model.predict_proba(frame)", peers.PREDICT_CALL),
    ]
)

WITHOUT_ROWS = Scene(
    [
        command("--help", ""),
        command("demo", "--out demo", FIT),
        _SCHEMA,
        command("schema merge", "schema.toml schema.toml --out merged.toml"),
        prepare(f"Path('dictionary.csv').write_text({_DICTIONARY!r})"),
        command("schema import", "dictionary.csv --label label --out imported.toml"),
        _MODEL,
        command("card", "model.inpp"),
        command("results export", "model.inpp"),
        command("results synthesise", "model.inpp"),
    ],
    share=0,
)

TRAINING = Scene(
    [
        command("simulate", f"table.csv {_SIMULATE} --out simulation", FIT),
        _FRAME,
        call("simulate", f"study.simulate(frame, {_SIMULATE_CALL})", peers.FIT_CALL),
        prepare("x, y = numbers(frame), frame['label'].to_numpy()"),
        call(
            "MvIIIE.fit",
            "mviiie = MvIIIEClassifier(random_state=0).fit(x, y)",
            peers.NETWORK_FIT,
            needed_by="MvIIIE",
        ),
        call("MvIIIE.fine_tune", "mviiie.fine_tune(x, y)", peers.NETWORK_FIT),
        call(
            "MCUL.fit",
            "mcul = MCULClassifier(random_state=0).fit(x, y)",
            peers.NETWORK_FIT,
            needed_by="MCUL",
        ),
        prepare("peer = boosted(frame)"),
        call("MvIIIE.predict_proba", "mviiie.predict_proba(x)", peers.PREDICT_CALL),
        call("MCUL.predict_proba", "mcul.predict_proba(x)", peers.PREDICT_CALL),
    ],
    share=0.02,
)

# One owner has the table, and two others small ones.
STUDY = Scene(
    [
        _SCHEMA,
        _OPERATOR,
        command(
            "compute init", "--schema schema.toml --listen 127.0.0.1:0 --home c", needed_by=ALL
        ),
        command("compute serve", "--home c", needed_by=ALL, serves="Serving"),
        command("compute invite", "north --home c", needed_by=ALL),
        command("join", "north.invite --home north", needed_by=ALL),
        prepare(f"set_policy('north', {_ROOMY})"),
        command(
            "input serve",
            "table.csv --one-row-per-person --home north",
            READ,
            needed_by=ALL,
            serves="Review it",
        ),
        command(
            "input console",
            "--no-daemon --listen 127.0.0.1:0 --home north",
            needed_by=_PAGES,
            serves="/sign-in",
        ),
        prepare("browser = sign_in('console-north.log')", _PAGES),
        prepare(
            "joined = re.search('/requests/(\\\\w+)/', browser.get('/requests').text)[1]", _PAGES
        ),
        page("/requests/{joined}/release", READ_CALL),
        command("input approve", "--yes --home north", READ, needed_by=ALL),
        *_other_owner("south"),
        *_other_owner("west"),
        command("compute train", "--seed 0 --home c", READ, needed_by=ALL),
        prepare("lengthen_ledger('north', 1_000)"),
        command("input status", "--home north", READ),
        command("input ledger", "--home north"),
        command("doctor", "--home north", READ),
        page("/requests"),
        page("/studies", READ_CALL),
        page("/patients", READ_CALL),
        page("/policy"),
        page("/ledger"),
        page("/setup", READ_CALL),
        prepare("set_policy('north', approval='auto')"),
        command("compute describe", "--out description --home c", READ),
        command("compute validate", "--out validation --home c", READ),
        command("results fetch", "--home c"),
        _PEER,
        command("results predict", "table.csv --out predictions.csv --home c", peers.PREDICT),
        command("input personalise", "--recalibrate --home north", peers.SCORE),
        prepare("Path('cut.csv').write_text(Path('table.csv').read_text().rsplit('\\n', 9)[0])"),
        prepare("Path('cut.csv').replace('table.csv')"),
        command("input erase", "--yes --home north", READ),
        command("input withdraw", "--yes --home north"),
    ]
)

# The work of these is the server's, which never sees a row. So they have one size.
OPERATION = Scene(
    [
        _SCHEMA,
        _OPERATOR,
        call(
            "Operator.init",
            "operator.init(schema='schema.toml', listen='127.0.0.1:0')",
            needed_by=ALL,
        ),
        run("compute serve --home c", serves="Serving"),
        call("Operator.invite", "operator.invite('north')", needed_by=ALL),
        call("join", "study.join('north.invite', home='north')", needed_by=ALL),
        run("input serve table.csv --one-row-per-person --home north", serves="Connected"),
        command("input decline", "--reason later --home north", needed_by=ALL),
        run("input decline --undo --home north"),
        prepare(f"set_policy('north', approval='auto', {_ROOMY})"),
        *_other_owner("south"),
        *_other_owner("west"),
        _FRAME,
        prepare("analyst = study.Analyst('c')"),
        call("Operator.train", "operator.train(seed=0)", peers.FIT_CALL, needed_by=ALL),
        call("Operator.describe", "operator.describe()"),
        call("Operator.validate", "operator.validate()", peers.FIT_CALL),
        prepare(f"Path('plan.toml').write_text({_PLAN!r})"),
        command("compute run", "plan.toml --out results --home c", FIT, needed_by=ALL),
        call("Operator.run", "operator.run('plan.toml', out='again')"),
        command("compute choose", "primary --home c"),
        call("Operator.choose", "operator.choose('primary')"),
        command("compute report", "--home c"),
        call("Operator.report", "operator.report().html"),
        command("compute status", "--home c"),
        call("Operator.status", "operator.status()"),
        command("results list", "--home c"),
        call("Analyst.models", "analyst.models()"),
        call("Analyst.fetch", "analyst.fetch()"),
        call("Analyst.download", "analyst.download()"),
        call("Analyst.predict", "analyst.predict(frame).frame"),
        call("Analyst.export", "analyst.export()"),
        call("Analyst.synthesise", "analyst.synthesise()"),
        command("compute audit", "--verify --home c"),
        call("Operator.audit", "operator.audit(verify=True)"),
        command("compute request", "--record-epsilon 3 --home c"),
        call("Operator.request", "operator.request(record_epsilon=3)"),
        command("compute backup", "--out backup.tar --home c", needed_by=ALL),
        call("Operator.backup", "operator.backup(out='other.tar')"),
        command("compute restore", "backup.tar --home d", needed_by=ALL, answer="n\n" * 9),
        call("Operator.restore", "study.Operator('e').restore('backup.tar')"),
        command("compute confirm", "north --home d"),
        call("Operator.confirm", "study.Operator('d').confirm(['south'])"),
        command("compute revoke", "south --home c"),
        call("Operator.revoke", "operator.revoke('west')"),
        prepare("Path('north/notifications.toml').write_text('format = 1\\ncommand = [\"true\"]')"),
        command("input notify-test", "--home north"),
    ],
    share=0,
)

# Labellers need groups, and more than two classes, so here the site is what is predicted.
GROUPS = Scene(
    [
        prepare("frame = pd.read_csv('table.csv').rename_axis('id'); frame.to_csv('north.csv')"),
        prepare("other = np.where(frame['site'] == 'site 0', 'site 1', 'site 0')"),
        prepare("frame[[]].assign(not_label=other).to_csv('sets.csv')"),
        prepare("study.infer_schema('south.csv', label='site', fine=True, out='schema.toml')"),
        command("preview, groups", "table.csv --schema schema.toml --preset balanced --out p", FIT),
        _OPERATOR,
        prepare("operator.init(schema='schema.toml', preset='balanced', listen='127.0.0.1:0')"),
        run("compute serve --home c", serves="Serving"),
        prepare("operator.invite('ann', role='labeller'); study.join('ann.invite', home='ann')"),
        prepare("operator.invite('north'); study.join('north.invite', home='north')"),
        prepare(f"set_policy('north', {_ALLOWS_GROUPS})"),
        command(
            "input serve, groups",
            "north.csv --id-column id --one-row-per-person --home north",
            FIT,
            needed_by=ALL,
            serves="Released",
        ),
        command("input share-key", "--home north", needed_by=ALL),
        command("labels submit", "sets.csv --key north.labelkey --home ann", READ, needed_by=ALL),
        command("labels retract", "--home ann"),
        # A federated job waits for its clients, and so is still there to be cancelled.
        prepare(_QUEUE),
        command("compute cancel", "1 --home c", needed_by=ALL),
        prepare(_QUEUE),
        call("Operator.cancel", "operator.cancel(2)"),
        prepare("shutil.copytree('north', 'lost', ignore=shutil.ignore_patterns('ledger'))"),
        command("input start-afresh", "--yes --home lost"),
    ],
    share=0.02,
)

SCENES = FILES, WITHOUT_ROWS, TRAINING, STUDY, OPERATION, GROUPS
