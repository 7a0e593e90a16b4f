"""Every data set: its source, its conversion, its licence and whom to credit."""

import tomllib
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import NamedTuple

from . import corpora, cranfield, osta, tables, wikipedia
from .upstream import Archive, Downloads, Files


class DataSet(NamedTuple):
    source: Files | Archive
    convert: Callable[[Downloads], str]
    licence: str
    credit: str


PINNED = tomllib.loads(Path(__file__).with_name("pinned.toml").read_text("utf-8"))


def files(repository: str, *patterns: str) -> Files:
    """The repository's pinned files whose paths match any of the patterns."""
    sha256_by_path = {
        path: sha256
        for path, sha256 in PINNED[repository]["sha256"].items()
        if any(fnmatchcase(path, pattern) for pattern in patterns)
    }
    return Files(repository, PINNED[repository]["commit"], sha256_by_path)


def archive(repository: str, pattern: str) -> Archive:
    pinned = PINNED[repository]
    return Archive(repository, pinned["commit"], pattern, pinned["sha256"][pattern])


def medieval_work(code: str, convert: Callable[[Downloads], str], transcribers: str) -> DataSet:
    return DataSet(
        files("hispanicseminary/OSTA", f"transcriptions/TEXT.{code}.txt"),
        convert,
        "CC BY-NC-SA 4.0",
        f"transcribed by {transcribers} for the Old Spanish Textual Archive, edited by Francisco "
        "Gago Jover and F. Javier Pueyo Mena (Hispanic Seminary of Medieval Studies)",
    )


def treebank(name: str, licence: str, credit: str) -> DataSet:
    source = files(f"UniversalDependencies/UD_Spanish-{name}", "*.conllu")
    return DataSet(source, corpora.treebank_sentences, licence, credit)


def novels(numbers: str, convert: Callable[[Downloads], str] = corpora.novels) -> DataSet:
    return DataSet(
        files("COST-ELTeC/ELTeC-spa", *(f"level1/SPA{number}_*" for number in numbers.split())),
        convert,
        "public domain (text), CC BY 4.0 (markup)",
        "ELTeC-spa, edited by Borja Navarro Colorado (COST Action CA16204)",
    )


def english_wikipedia(convert: Callable[[Downloads], str]) -> DataSet:
    source = archive("ZhouYii/PatchedDistro", "data/A[A-I]/wiki_[0-9][0-9]")
    return DataSet(source, convert, "CC BY-SA 3.0", "Wikipedia contributors")


def gensim_test(file_name: str, licence: str, credit: str) -> DataSet:
    source = files("piskvorky/gensim", f"gensim/test/test_data/{file_name}")
    return DataSet(source, corpora.unchanged, licence, credit)


def spanish_word_pairs(name: str) -> DataSet:
    source = files("siabar/Multilingual_Wordpairs", f"Gold_Standards/es-{name}.dataset")
    credit = "Freitas, Barzegar, Sales, Handschuh and Davis (2016)"
    return DataSet(source, tables.word_pairs, NONE_STATED, credit)


def questions(repository: str, path: str, credit: str) -> DataSet:
    return DataSet(files(repository, path), corpora.unchanged, "CC BY-SA 4.0", credit)


NONE_STATED = "none stated"
TWEETS = "the terms of the original task and of Twitter"
POLYAI = "PolyAI-LDN/task-specific-datasets"

MEDIEVAL_SPANISH = {
    "acedrex": medieval_work(
        "ACE", osta.prose, "Lloyd A. Kasten, John Nitti and Wilhelmina Jonxis-Henkemans"
    ),
    "buen_amor": medieval_work("BAS", osta.verse, "Eric W. Naylor and Steve Kirby"),
    "carcel_de_amor": medieval_work("CAR", osta.prose, "Ivy A. Corfis"),
    "caza_de_las_aves": medieval_work("LCA", osta.prose, "José Manuel Fradejas Rueda"),
    "celestina": medieval_work("C01", osta.prose, "Lloyd A. Kasten"),
    "conde_lucanor": medieval_work("LUC", osta.prose, "Reinaldo Ayerbe-Chaux"),
    "corbacho": medieval_work("CBO", osta.prose, "Eric W. Naylor"),
    "fuero_real": medieval_work("FRL", osta.prose, "Ivy A. Corfis"),
    "libro_de_los_gatos": medieval_work("GAT", osta.prose, "David Arbesú Fernández"),
    "mio_cid": medieval_work("CID", osta.verse, "Franklin Waltman"),
    "moamin_animalias_que_cazan": medieval_work("MOA", osta.prose, "Anthony J. Cárdenas"),
    "tamorlan": medieval_work(
        "TAM", osta.prose, "Juan Luis Rodríguez Bravo and María del Mar Martínez Rodríguez"
    ),
}

MODERN_SPANISH = {
    "blasco_sangre_y_arena": novels("4024"),
    "burgos_la_rampa": novels("4020"),
    "unamuno_niebla": novels("4003"),
    "storybooks": DataSet(
        files("global-asp/sbc-source", "es/*.md"),  # only the CC BY stories are pinned
        corpora.stories,
        "CC BY",
        "African Storybook and Storybooks Canada; docs/data.md names the writers and translators",
    ),
    "tatoeba": DataSet(
        files("facebookresearch/LASER", "data/tatoeba/v1/tatoeba.spa-eng.spa"),
        corpora.unchanged,
        "CC BY 2.0 FR",
        "Tatoeba contributors; selected by Artetxe and Schwenk",
    ),
    "ud_ancora": treebank(
        "AnCora",
        "GPL 3.0 at this commit, CC BY 4.0 later",
        "Taulé, Martí and Recasens; Universal Dependencies version by Martínez Alonso and Zeman",
    ),
    "ud_coser": treebank(
        "COSER",
        "CC BY-SA 4.0",
        "Inés Fernández-Ordóñez; Universal Dependencies version by Johnatan Bonilla",
    ),
    "ud_gsd": treebank("GSD", "CC BY-SA 4.0", "McDonald, Nivre, Zeman, Martínez Alonso and others"),
}

EMBEDDING = {
    "es_novels.txt.gz": novels(
        "3001 3002 3003 3004 3005 3007 3008 3009 3010 3013 3016 3018 3020 3022 "
        "4004 4007 4008 4014 4015 4016 4018 4019 4023",
        corpora.tokenised_novels,
    ),
    "en_wikipedia.txt.gz": english_wikipedia(wikipedia.corpus),
    "en_wikipedia_articles.tsv": english_wikipedia(wikipedia.article_list),
    "eval/questions-words.txt": gensim_test(
        "questions-words.txt", "Apache 2.0", "Mikolov, Chen, Corrado and Dean (2013)"
    ),
    "eval/wordsim353.tsv": gensim_test(
        "wordsim353.tsv", NONE_STATED, "Finkelstein, Gabrilovich and others (2002)"
    ),
    "eval/simlex999.txt": gensim_test(
        "simlex999.txt", NONE_STATED, "Hill, Reichart and Korhonen (2015)"
    ),
    "eval/es_wordsim353.tsv": spanish_word_pairs("ws353"),
    "eval/es_simlex999.tsv": spanish_word_pairs("simlex"),
}

QUESTION_ANSWERING = {
    **{
        name: questions("google-deepmind/xquad", name, "Artetxe, Ruder and Yogatama (2020)")
        for name in ("xquad.en.json", "xquad.es.json")
    },
    "squad1_train_part.json.gz": questions(
        "tomhosking/squad-du-split",
        "test-v1.1.json",  # named after a later split; these are SQuAD's training questions
        "Rajpurkar, Zhang, Lopyrev and Liang (2016), and crowd workers",
    ),
    "squad2_dev_half.json.gz": questions(
        "chrischute/squad",
        "data/dev-v2.0.json",
        "Rajpurkar, Jia and Liang (2018), and crowd workers",
    ),
}


def classification(split: str) -> dict[str, DataSet]:
    folds = range(4) if split == "test" else range(4, 20)
    return {
        f"tweets_emotion/{split}.csv": DataSet(
            files("cardiffnlp/tweeteval", f"datasets/emotion/{split}_*"),
            partial(tables.tweets, names=["anger", "joy", "optimism", "sadness"]),
            TWEETS,
            "Mohammad and others (SemEval 2018); TweetEval by Barbieri and others (2020)",
        ),
        f"tweets_es/{split}.csv": DataSet(
            files("cardiffnlp/xlm-t", f"data/sentiment/spanish/{split}_*"),
            partial(tables.tweets, names=["negative", "neutral", "positive"]),
            TWEETS,
            "Díaz-Galiano and others (TASS); Barbieri, Espinosa Anke and Camacho-Collados (2022)",
        ),
        f"nlupp_banking/{split}.jsonl": DataSet(
            files(POLYAI, *(f"nlupp/data/banking/fold{fold}.json" for fold in folds)),
            tables.intents,
            "CC BY 4.0",
            "Casanueva, Vulić, Spithourakis and Budzianowski (PolyAI, 2022)",
        ),
        f"banking77/{split}.csv": DataSet(
            files(POLYAI, f"banking_data/{split}.csv"),
            tables.banking77,
            "CC BY 4.0",
            "Casanueva, Temčinas, Gerz, Henderson and Vulić (PolyAI, 2020)",
        ),
        f"trec/{split}.csv": DataSet(
            files("AcademiaSinicaNLPLab/sentiment_dataset", f"data/TREC.{split}.all"),
            tables.trec,
            NONE_STATED,
            "Xin Li and Dan Roth (2002)",
        ),
        f"20newsgroups/{split}.jsonl.gz": DataSet(
            archive("YunomiXavia/20news-bydate", f"20news-bydate/20news-bydate-{split}/*"),
            tables.newsgroups,
            NONE_STATED,
            "Usenet posters; collected by Ken Lang and split by Jason Rennie",
        ),
    }


CLASSIFICATION = classification("train") | classification("test")

CRANFIELD = {
    name: DataSet(
        files("oussbenk/cranfield-trec-dataset", path),
        convert,
        NONE_STATED,
        "Cyril Cleverdon and colleagues",
    )
    for name, path, convert in [
        ("corpus.jsonl.gz", "cran.all.1400.xml", cranfield.corpus),
        ("queries.jsonl", "cran.qry.xml", cranfield.queries),
        ("qrels.tsv", "cranqrel.trec.txt", cranfield.judgments),
    ]
}

SIMILARITY = {
    f"stsb.{language}.{split}.csv": DataSet(
        files("PhilipMay/stsb-multi-mt", f"data/stsb-{language}-{split}.csv"),
        tables.sentence_pairs,
        "CC BY-SA 4.0 (scores); the texts have their sources' terms",
        "Cer and others (2017); machine translation by Philip May",
    )
    for language in ("en", "es")
    for split in ("dev", "test")
}

DATA_SETS = {
    **{f"search/cranfield/{name}": entry for name, entry in CRANFIELD.items()},
    **{f"similarity/{name}": entry for name, entry in SIMILARITY.items()},
    **{f"spanish/medieval/{work}.txt": entry for work, entry in MEDIEVAL_SPANISH.items()},
    **{f"spanish/modern/{work}.txt": entry for work, entry in MODERN_SPANISH.items()},
    **{f"embed/{name}": entry for name, entry in EMBEDDING.items()},
    **{f"qa/{name}": entry for name, entry in QUESTION_ANSWERING.items()},
    **{f"classify/{name}": entry for name, entry in CLASSIFICATION.items()},
}
