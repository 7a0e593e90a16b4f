"""Spanish analogies of word forms. The pairs are model-written; the data sets have no such test."""

from itertools import permutations

SECTIONS = {
    "plural": """casa:casas libro:libros mujer:mujeres hombre:hombres calle:calles flor:flores
        voz:voces luz:luces árbol:árboles ciudad:ciudades razón:razones puerta:puertas
        caballo:caballos palabra:palabras ventana:ventanas piedra:piedras rey:reyes""",
    "feminine": """hijo:hija hermano:hermana niño:niña señor:señora amigo:amiga abuelo:abuela
        padre:madre hombre:mujer rey:reina tío:tía criado:criada marqués:marquesa conde:condesa
        esposo:esposa muchacho:muchacha sobrino:sobrina""",
    "gerund": """hablar:hablando mirar:mirando comer:comiendo decir:diciendo hacer:haciendo
        pensar:pensando llorar:llorando correr:corriendo dormir:durmiendo vivir:viviendo
        buscar:buscando leer:leyendo esperar:esperando subir:subiendo cantar:cantando""",
    "preterite": """hablar:habló mirar:miró entrar:entró salir:salió decir:dijo hacer:hizo
        pensar:pensó volver:volvió poner:puso tener:tuvo llegar:llegó sentir:sintió abrir:abrió
        venir:vino tomar:tomó""",
    "adverb": """lento:lentamente rápido:rápidamente dulce:dulcemente triste:tristemente
        fácil:fácilmente alegre:alegremente suave:suavemente claro:claramente grave:gravemente
        tranquilo:tranquilamente profundo:profundamente perfecto:perfectamente""",
}


def text() -> str:
    """Returns every question, in the layout of the English test."""
    lines = []
    for name, pairs in SECTIONS.items():
        questions = (" ".join(two).replace(":", " ") for two in permutations(pairs.split(), 2))
        lines += [f": {name}", *questions]
    return "\n".join(lines)
