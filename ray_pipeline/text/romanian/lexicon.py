"""Romanian word lists: what is counted, what is numbered, and what is neither."""

from ray_pipeline.text.romanian.numerals import Gender
from ray_pipeline.text.spoken import word_set

# singular/plural. A plural that two genders share (copii, membre) is under the likelier one.
_MASCULINE = """
an/ani leu/lei ban/bani euro/euro dolar/dolari cent/cenți eurocent/eurocenți franc/franci
forint/forinți galben/galbeni metru/metri kilometru/kilometri centimetru/centimetri
milimetru/milimetri litru/litri mililitru/mililitri watt/wați kilowatt/kilowați megawatt/megawați
volt/volți bit/biți octet/octeți pixel/pixeli baril/barili pas/pași om/oameni copil/copii
bărbat/bărbați băiat/băieți fiu/fii frate/frați părinte/părinți tată/tați unchi/unchi nepot/nepoți
prieten/prieteni vecin/vecini tânăr/tineri bătrân/bătrâni adult/adulți minor/minori
deputat/deputați senator/senatori parlamentar/parlamentari europarlamentar/europarlamentari
ministru/miniștri președinte/președinți vicepreședinte/vicepreședinți secretar/secretari
primar/primari consilier/consilieri membru/membri coleg/colegi lider/lideri candidat/candidați
reprezentant/reprezentanți delegat/delegați alegător/alegători cetățean/cetățeni
locuitor/locuitori român/români străin/străini migrant/migranți refugiat/refugiați turist/turiști
elev/elevi student/studenți profesor/profesori medic/medici doctor/doctori asistent/asistenți
pacient/pacienți bolnav/bolnavi mort/morți rănit/răniți angajat/angajați salariat/salariați
muncitor/muncitori lucrător/lucrători funcționar/funcționari pensionar/pensionari șomer/șomeri
fermier/fermieri inginer/ingineri miner/mineri șofer/șoferi pasager/pasageri călător/călători
pompier/pompieri polițist/polițiști jandarm/jandarmi militar/militari soldat/soldați
ofițer/ofițeri prizonier/prizonieri deținut/deținuți judecător/judecători procuror/procurori
avocat/avocați martor/martori expert/experți specialist/specialiști participant/participanți
spectator/spectatori vizitator/vizitatori jucător/jucători sportiv/sportivi autor/autori
client/clienți utilizator/utilizatori beneficiar/beneficiari partener/parteneri oaspete/oaspeți
individ/indivizi rege/regi împărat/împărați voinic/voinici cavaler/cavaleri apostol/apostoli
înger/îngeri pitic/pitici hoț/hoți cal/cai câine/câini bou/boi porc/porci miel/miei pui/pui
pește/pești lup/lupi urs/urși iepure/iepuri șarpe/șerpi șoarece/șoareci fluture/fluturi
copac/copaci pom/pomi arbore/arbori munte/munți perete/pereți ochi/ochi dinte/dinți umăr/umeri
genunchi/genunchi sac/saci cartof/cartofi morcov/morcovi ardei/ardei pepene/pepeni pantof/pantofi
nasture/nasturi termen/termeni factor/factori pilon/piloni parametru/parametri
"""
_FEMININE = """
zi/zile oră/ore lună/luni săptămână/săptămâni secundă/secunde noapte/nopți seară/seri
dimineață/dimineți clipă/clipe vară/veri iarnă/ierni dată/ori perioadă/perioade zece/zeci
sută/sute mie/mii jumătate/jumătăți treime/treimi pătrime/pătrimi cincime/cincimi zecime/zecimi
sutime/sutimi pereche/perechi duzină/duzini tonă/tone milă/mile liră/lire rublă/ruble
coroană/coroane marcă/mărci monedă/monede calorie/calorii bucată/bucăți parte/părți
unitate/unități persoană/persoane femeie/femei fată/fete fiică/fiice soră/surori mamă/mame
doamnă/doamne familie/familii victimă/victime generație/generații viață/vieți țară/țări
națiune/națiuni regiune/regiuni zonă/zone comună/comune localitate/localități stradă/străzi
casă/case locuință/locuințe cameră/camere sală/săli clădire/clădiri ușă/uși fereastră/ferestre
poartă/porți scară/scări treaptă/trepte școală/școli clasă/clase grădiniță/grădinițe
universitate/universități facultate/facultăți biserică/biserici mănăstire/mănăstiri
bibliotecă/biblioteci fabrică/fabrici firmă/firme companie/companii societate/societăți
întreprindere/întreprinderi bancă/bănci fermă/ferme gospodărie/gospodării instituție/instituții
organizație/organizații agenție/agenții secție/secții stație/stații gară/gări comisie/comisii
lege/legi ordonanță/ordonanțe hotărâre/hotărâri decizie/decizii directivă/directive
propunere/propuneri inițiativă/inițiative moțiune/moțiuni abținere/abțineri întrebare/întrebări
interpelare/interpelări cerere/cereri plângere/plângeri semnătură/semnături ședință/ședințe
sesiune/sesiuni dezbatere/dezbateri întâlnire/întâlniri alegere/alegeri părere/păreri
putere/puteri măsură/măsuri regulă/reguli problemă/probleme soluție/soluții condiție/condiții
situație/situații variantă/variante opțiune/opțiuni etapă/etape fază/faze rundă/runde
categorie/categorii grupă/grupe echipă/echipe poziție/poziții funcție/funcții acțiune/acțiuni
rată/rate tranșă/tranșe taxă/taxe amendă/amenzi pensie/pensii factură/facturi plată/plăți
carte/cărți pagină/pagini foaie/foi literă/litere cifră/cifre silabă/silabe frază/fraze
propoziție/propoziții linie/linii limbă/limbi poveste/povești poezie/poezii scrisoare/scrisori
revistă/reviste lucrare/lucrări piesă/piese imagine/imagini fotografie/fotografii lecție/lecții
notă/note idee/idei temă/teme greșeală/greșeli eroare/erori valoare/valori culoare/culori
floare/flori stea/stele planetă/planete insulă/insule pădure/păduri piatră/pietre specie/specii
boală/boli doză/doze pastilă/pastile tabletă/tablete picătură/picături probă/probe mână/mâini
ureche/urechi aripă/aripi gură/guri inimă/inimi voce/voci față/fețe latură/laturi bandă/benzi
cale/căi roată/roți mașină/mașini navă/nave barcă/bărci armă/arme cheie/chei minge/mingi
cutie/cutii sticlă/sticle cană/căni ceașcă/cești lingură/linguri linguriță/lingurițe felie/felii
porție/porții pungă/pungi ladă/lăzi masă/mese pâine/pâini ceapă/cepe roșie/roșii lămâie/lămâi
portocală/portocale pară/pere nucă/nuci cafea/cafele bere/beri țigară/țigări cămașă/cămăși
vacă/vaci oaie/oi capră/capre găină/găini pasăre/păsări pisică/pisici vulpe/vulpi
medalie/medalii victorie/victorii înfrângere/înfrângeri repriză/reprize lovitură/lovituri
coală/coli baltă/bălți lampă/lămpi furnică/furnici muscă/muște curte/curți nuntă/nunți cruce/cruci
peșteră/peșteri hartă/hărți geantă/genți coadă/cozi groapă/gropi grădină/grădini livadă/livezi
fântână/fântâni vale/văi baie/băi punte/punți moară/mori piață/piețe creangă/crengi ramură/ramuri
rădăcină/rădăcini scândură/scânduri cărămidă/cărămizi oglindă/oglinzi lumină/lumini lume/lumi
flacără/flăcări furtună/furtuni ploaie/ploi lacrimă/lacrimi rană/răni minte/minți minune/minuni
veste/vești legendă/legende sarcină/sarcini dovadă/dovezi poruncă/porunci muncă/munci
creștere/creșteri scădere/scăderi reducere/reduceri afacere/afaceri trecere/treceri
prevedere/prevederi întrecere/întreceri petrecere/petreceri brigadă/brigăzi gardă/gărzi
autostradă/autostrăzi margine/margini tabără/tabere tavă/tăvi tigaie/tigăi furculiță/furculițe
pătură/pături mănușă/mănuși păpușă/păpuși talpă/tălpi cioară/ciori ciupercă/ciuperci
căpșună/căpșuni piersică/piersici mătușă/mătuși
"""
_NEUTER = """
minut/minute ceas/ceasuri secol/secole veac/veacuri deceniu/decenii mileniu/milenii
trimestru/trimestre semestru/semestre sezon/sezoane anotimp/anotimpuri moment/momente
milion/milioane miliard/miliarde trilion/trilioane sfert/sferturi procent/procente punct/puncte
grad/grade gram/grame kilogram/kilograme miligram/miligrame hectar/hectare vot/voturi
mandat/mandate amendament/amendamente articol/articole alineat/alineate paragraf/paragrafe
capitol/capitole proiect/proiecte raport/rapoarte aviz/avize act/acte document/documente
dosar/dosare contract/contracte acord/acorduri program/programe plan/planuri obiectiv/obiective
partid/partide grup/grupuri guvern/guverne minister/ministere consiliu/consilii colegiu/colegii
stat/state popor/popoare județ/județe oraș/orașe municipiu/municipii sat/sate sector/sectoare
cartier/cartiere continent/continente loc/locuri post/posturi serviciu/servicii salariu/salarii
spital/spitale liceu/licee centru/centre magazin/magazine hotel/hoteluri muzeu/muzee bloc/blocuri
apartament/apartamente etaj/etaje dormitor/dormitoare birou/birouri pat/paturi scaun/scaune
drum/drumuri pod/poduri râu/râuri lac/lacuri teren/terenuri tren/trenuri vagon/vagoane
avion/avioane autobuz/autobuze camion/camioane autoturism/autoturisme vehicul/vehicule
motor/motoare tanc/tancuri zbor/zboruri bilet/bilete caz/cazuri deces/decese accident/accidente
incendiu/incendii război/războaie lucru/lucruri obiect/obiecte element/elemente produs/produse
exemplar/exemplare volum/volume roman/romane film/filme episod/episoade cântec/cântece
album/albume ziar/ziare tablou/tablouri cuvânt/cuvinte vers/versuri rând/rânduri număr/numere
nume/nume caracter/caractere mesaj/mesaje apel/apeluri telefon/telefoane
calculator/calculatoare răspuns/răspunsuri motiv/motive argument/argumente aspect/aspecte
exemplu/exemple criteriu/criterii principiu/principii domeniu/domenii studiu/studii
exercițiu/exerciții premiu/premii examen/examene test/teste curs/cursuri tip/tipuri fel/feluri
mod/moduri model/modele nivel/niveluri sistem/sisteme strat/straturi sens/sensuri cerc/cercuri
unghi/unghiuri meci/meciuri gol/goluri joc/jocuri set/seturi tur/tururi titlu/titluri
trofeu/trofee cap/capete picior/picioare braț/brațe deget/degete suflet/suflete animal/animale
ou/ouă măr/mere pahar/pahare pachet/pachete plic/plicuri comprimat/comprimate fir/fire ceai/ceaiuri
cui/cuie tramvai/tramvaie
"""


def _genders(column: int) -> dict[str, Gender]:
    lists = ((_NEUTER, Gender.NEUTER), (_FEMININE, Gender.FEMININE), (_MASCULINE, Gender.MASCULINE))
    return {pair.split("/")[column]: gender for pairs, gender in lists for pair in pairs.split()}


SINGULARS = _genders(0)
PLURALS = _genders(1)

MONTHS = (
    *("ianuarie", "februarie", "martie", "aprilie", "mai", "iunie", "iulie", "august"),
    *("septembrie", "octombrie", "noiembrie", "decembrie"),
)

# A number after one of these is a name ("articolul 2 prevede"), not a count.
MASCULINE_LABELS = word_set("""
anul anului anii anilor secolul secolului secolele secolelor veacul mileniul mileniului
trimestrul trimestrului semestrul semestrului numărul numărului numerele articolul articolului
articolele articolelor alineatul alineatului alineatele paragraful paragrafului punctul punctului
punctele capitolul capitolului capitolele titlul titlului volumul volumului tomul actul actului
cântul psalmul versetul tabelul tabelului amendamentul amendamentului sectorul sectorului etajul
apartamentul blocul locul gradul gradului nivelul nivelului tipul stadiul pilonul turul episodul
sezonul kilometrul microfonul ordinul decretul regulamentul regulamentului congresul corpul
nr art alin pct cap vol sec sect ap bl et par tab tel
""")
FEMININE_LABELS = word_set("""
legea legii ordonanța ordonanței hotărârea hotărârii decizia deciziei directiva directivei anexa
anexei anexele pagina paginii paginile figura figurii secțiunea secțiunii poziția poziției partea
părții cartea scena clasa clasei clasele grupa categoria categoriei etapa etapei faza fazei ediția
ediției seria liga divizia armata secția linia scara nota varianta versiunea lecția simfonia oug
og hg pag pp fig sc
""")
LABELS = MASCULINE_LABELS | FEMININE_LABELS

# Words that often follow a number and whose ending would pass for a noun's.
NOT_NOUNS = word_set("""
și sau ori dar iar însă ci nici deci că să ca dacă deși când cât câte cum unde care ce cine de din
dintre dintr-un dintr-o la în într-un într-o între pe pentru peste prin printre spre despre către
cu fără după până sub lângă asupra contra împotrivă împotriva conform potrivit privind versus plus
minus egal virgulă inclusiv respectiv aproximativ circa nu da mai doar numai chiar tot toate toți
foarte prea bine poate aici acolo acum atunci apoi azi astăzi ieri mâine înainte înapoi aproape
departe deja încă adică astfel așa eu tu el ea noi voi ei ele se își îi îl le ne te mă vă îmi îți
li mi ni vi lui lor un o unui unei unor niște al ai ale cel cea cei cele acest această acești
aceste fiecare orice alt altă e este sunt era erau fost fie fi am are au avea avem aveți ar va
vor vom veți trebuie face fac dă devine vine merge rămâne spune zice pare apare începe include
conține prevede stabilește privește reprezintă înseamnă arată indică rezultă există urmează
intră constituie corespunde permite cuprinde crește scade
""")
# These stand between a number and its noun without showing its gender.
PRENOMINALS = word_set("noi mari mici vechi lungi largi asemenea")
FEMININE_PLURAL_DETERMINERS = word_set("""
cele aceste acestea acele acelea alte altele celelalte primele ultimele următoarele toate aceleași
ele
""")
