import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ray_pipeline.text.normalize import normalize

CASES = """
# letters and punctuation
Ştiinţă şi ŢARĂ = știință și țară
S-a dus într-o   zi, „acasă”! = s-a dus într-o zi acasă
Da – aşa e… [aplauze] ♪ = da așa e
Mulțumesc. (Aplauze din sală.) Continuăm (cum am spus). = mulțumesc continuăm cum am spus
S–a dus într—o zi, dă‑mi «cartea» = s-a dus într-o zi dă-mi cartea
București–Ploiești -- dom’le, 'nainte = bucurești ploiești dom'le nainte
<unk> Citesc <<Ion>> = citesc ion
Într'o zi n’am știut că s'a dus la l'Aquila = într-o zi n-am știut că s-a dus la l'aquila
# codes and short forms
bl. A2, sc. B = blocul a doi scara b
seria A 12, CLASA A 5 = seria a doisprezece clasa a cincea
cu 2 p.p. peste = cu două puncte procentuale peste
la 12 fix = la douăsprezece fix
# cardinals
0 = zero
14, 16, 60 = paisprezece șaisprezece șaizeci
100 = o sută
1.000 = o mie
10 000 de euro = zece mii de euro
12.000 = douăsprezece mii
21000 = douăzeci și una de mii
102000 = o sută două mii
120.000 = o sută douăzeci de mii
1.001.001 = un milion o mie unu
21.000.000 = douăzeci și unu de milioane
1,000,000 = un milion
22.000.000.000 = douăzeci și două de miliarde
1,2,3 = unu doi trei
007 = zero zero șapte
# agreement
2 ani, 2 ore, 2 voturi = doi ani două ore două voturi
12 luni și 12 lei = douăsprezece luni și doisprezece lei
1 leu, 1 oră, 1 vot = un leu o oră un vot
21 de deputați = douăzeci și unu de deputați
21 de zile = douăzeci și una de zile
21 de voturi = douăzeci și unu de voturi
22 de voturi = douăzeci și două de voturi
101 zile = o sută una zile
20 ani = douăzeci de ani
119 ani = o sută nouăsprezece ani
2 lebede, 2 zugravi, 2 ziduri = două lebede doi zugravi două ziduri
31 de ziduri = treizeci și unu de ziduri
1 portofel și 1 umbrelă = un portofel și o umbrelă
2 saptamani = două saptamani
\x1b[32m2 ore\x1b[0m = două ore
2 noi legi = două noi legi
2-3 zile = două trei zile
între 2 și 12 ore = între două și douăsprezece ore
2 dintre ele = două dintre ele
cele 2 = cele două
articolul 2 prevede = articolul doi prevede
Antena 1 transmite = antena unu transmite
punctul 1 este = punctul unu este
În 1992 alegerile = în o mie nouă sute nouăzeci și doi alegerile
în 2002 de către = în două mii doi de către
în 1989 oameni au murit = în o mie nouă sute optzeci și nouă oameni au murit
2 s-au dus și 3 l-au văzut = doi s-au dus și trei l-au văzut
# decimals, signs and fractions
3,14 = trei virgulă paisprezece
2,05 = doi virgulă zero cinci
3.5 = trei virgulă cinci
1.234,5 = o mie două sute treizeci și patru virgulă cinci
2,5 ore = două virgulă cinci ore
5% și 0,5 ‰ = cinci la sută și zero virgulă cinci la mie
10-15% = zece cincisprezece la sută
-5°C = minus cinci grade celsius
- 5 mere, zise el = cinci mere zise el
2+2=4 = doi plus doi egal patru
scor 2:1 = scor doi la unu
2/3 din 3/4 = două treimi din trei sferturi
2½ = doi și jumătate
10² = zece la pătrat
COVID-19 = covid nouăsprezece
0740 025 307 = zero șapte patru zero zero doi cinci trei zero șapte
# money and units
2,50 lei = doi lei și cincizeci de bani
€ 21,01 = douăzeci și unu de euro și un cent
1$ = un dolar
2 mil. lei = două milioane de lei
1,5 mld. EUR = unu virgulă cinci miliarde de euro
2 milioane locuitori = două milioane de locuitori
90 km/h = nouăzeci de kilometri pe oră
100 lei/lună = o sută de lei pe lună
1 kg, 2 kg, 22 de kg = un kilogram două kilograme douăzeci și două de kilograme
2 m² = doi metri pătrați
un km și câțiva km = un kilometru și câțiva kilometri
# dates and times
1 decembrie = întâi decembrie
22 iunie = douăzeci și doi iunie
1 mai mult = unu mai mult
01.02.2005 = întâi februarie două mii cinci
2024-03-15 = cincisprezece martie două mii douăzeci și patru
1.XII.1918 = întâi decembrie o mie nouă sute optsprezece
3 ian. 2000 = trei ianuarie două mii
ora 1, ora 2, ora 12 = ora unu ora două ora douăsprezece
14:30 = paisprezece și treizeci
ora 8,05 = ora opt și cinci
între orele 10.00 și 12.00 = între orele zece și douăsprezece
la 2 noaptea = la două noaptea
# ordinals and Roman numerals
al 2-lea, a 2-a = al doilea a doua
al 8-lea, a 8-a = al optulea a opta
al 12-lea, a 12-a = al doisprezecelea a douăsprezecea
al 21-lea, a 21-a = al douăzeci și unulea a douăzeci și una
a 5-a, a 20-a, a 100-a = a cincea a douăzecea a o suta
al 1000-lea = al o mielea
celei de-a 44-a = celei de-a patruzeci și patra
secolul al XX-lea = secolul al douăzecilea
al xx-lea = al douăzecilea
sec. XIV-XV = secolul paisprezece cincisprezece
clasa I și clasa a V-a = clasa întâi și clasa a cincea
Carol I, Ludovic XIV, Elisabeta II = carol întâi ludovic al paisprezecelea elisabeta a doua
MCMLXXXIX = o mie nouă sute optzeci și nouă
MI s-a spus că I-a dat un CD = mi s-a spus că i-a dat un cd
VI s-a dat vitamina C din anexa D = vi s-a dat vitamina c din anexa d
TU VII ACASĂ = tu vii acasă
Ioan V. Popescu = ioan v popescu
# law and abbreviations
Legea nr.95/2006 = legea numărul nouăzeci și cinci pe două mii șase
art. 5 alin. (2) lit. a) = articolul cinci alineatul doi litera a
conform art. 5^1 = conform articolului cinci indice unu
punctul 3.2 = punctul trei punct doi
Dl. dr. Pop și dna Ionescu de la DNA = domnul doctor pop și doamna ionescu de la dna
d-le prof., pe str. Izvor etc. = domnule profesor pe strada izvor etcetera
Sf. Maria și Sf. Toma = sfânta maria și sfântul toma
S.U.A. și I.L. Caragiale = sua și i l caragiale
din cap. Apoi pop art. = din cap apoi pop art
"""


@pytest.mark.parametrize("case", [c for c in CASES.strip().splitlines() if c[0] != "#"])
def test_text_is_written_as_it_is_said(case):
    written, said = case.split(" = ")
    assert normalize(written) == said
    assert normalize(said) == said


def test_the_shared_examples_hold(shared):
    with open(shared / "data/ro-normalization.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert [normalize(row["input"]) for row in rows] == [row["expected"] for row in rows]


VALUES = {
    **dict.fromkeys(("unu", "una", "un", "o"), 1),
    "doi": 2,
    "două": 2,
    "trei": 3,
    "patru": 4,
    "pai": 4,
    "cinci": 5,
    "șase": 6,
    "șai": 6,
    "șapte": 7,
    "opt": 8,
    "nouă": 9,
    "zece": 10,
}
SCALES = {"mie": 3, "mii": 3, "milion": 6, "milioane": 6, "miliard": 9, "miliarde": 9}


def value_of(words):
    total = group = 0
    for word in words:
        if word in SCALES:
            total, group = total + group * 10 ** SCALES[word], 0
        elif word in ("sută", "sute"):
            group *= 100
        elif word.endswith("sprezece"):
            group += 10 + VALUES[word.removesuffix("sprezece")]
        elif word.endswith("zeci"):
            group += 10 * VALUES[word.removesuffix("zeci")]
        elif word not in ("și", "de"):
            group += VALUES[word]
    return total + group


@given(st.integers(1, 3000) | st.integers(1, 10**12 - 1), st.sampled_from(["", ".", " "]))
def test_a_cardinal_reads_back_as_its_value_with_de_where_it_belongs(number, separator):
    *words, noun = normalize(f"{number:,} pagini".replace(",", separator)).split()
    assert noun == "pagini"
    assert value_of(words) == number
    assert (words[-1] == "de") == (number % 100 == 0 or number % 100 >= 20)
    assert not {"doi", "doisprezece"} & set(words)
